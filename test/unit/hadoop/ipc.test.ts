import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  decodeReply,
  decodeStatus,
  encodeCall,
  MAX_REPLY_BYTES,
} from '../../../lib/kinds/probes/hadoop/ipc.ts';
import { exceptionFrame, fieldsOf, framesOf, recorded } from './fake-ha-service.ts';

const SEEDED = { seed: 8020, numRuns: 1000 };
const { clientRequest, ...replies } = recorded;
const reply = fc.constantFrom(...Object.values(replies));
const CALLER_CONTEXT = 7;

function outcome(bytes) {
  try {
    return decodeReply(bytes);
  } catch (error) {
    return error;
  }
}

test("a call is what Hadoop's own client sends, less its optional caller context", () => {
  const hex = (bytes) => Buffer.from(bytes).toString('hex');
  const fields = (bytes) =>
    framesOf(bytes).map(([header, ...rest]) => [
      [...fieldsOf(header)]
        .filter(([field]) => field !== CALLER_CONTEXT)
        .map(([field, value]) => [field, hex(value)]),
      rest.map(hex),
    ]);
  const ours = encodeCall('transitionToActive', 'root', fieldsOf(framesOf(clientRequest)[0][0]).get(4));
  expect(ours.subarray(0, 7)).toEqual(clientRequest.subarray(0, 7));
  expect(fields(ours)).toHaveLength(2);
  expect(fields(ours)).toEqual(fields(clientRequest));
});

test.each([
  ['active', { state: 'active', ready: true }],
  ['standby', { state: 'standby', ready: true }],
  ['observer', { state: 'observer', ready: false, notReadyReason: 'State is observer' }],
  ['safeMode', { state: 'standby', ready: false, notReadyReason: expect.stringContaining('in safemode') }],
  ['resourceManagerActive', { state: 'active', ready: true }],
  ['resourceManagerStandby', { state: 'standby', ready: true }],
])('the recorded status %s', (name, status) => {
  expect(decodeStatus(decodeReply(recorded[name]).result)).toEqual(status);
});

test('an exception loses its package and its stack trace', () => {
  expect(decodeReply(recorded.observerToActive)).toEqual({
    exception: { name: 'ServiceFailedException', message: "Cannot transition from 'observer' to 'active'" },
  });
});

test('a part of a reply says nothing, and what follows one changes nothing', () => {
  fc.assert(
    fc.property(reply, fc.nat(), fc.uint8Array(), (bytes, cut, more) => {
      expect(decodeReply(bytes.subarray(0, cut % bytes.length))).toBeUndefined();
      expect(decodeReply(Buffer.concat([bytes, more]))).toEqual(decodeReply(bytes));
    }),
    SEEDED,
  );
});

test('a whole frame is always judged, whatever is wrong inside it, and never by what lies beyond it', () => {
  const damage = fc.array(fc.tuple(fc.nat(60), fc.nat(255)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(reply, damage, fc.uint8Array({ minLength: 20 }), (bytes, changes, more) => {
      const damaged = Buffer.from(bytes);
      for (const [at, value] of changes) damaged[4 + (at % (bytes.length - 4))] = value;
      expect(outcome(damaged)).toBeDefined();
      expect(outcome(Buffer.concat([damaged, more]))).toEqual(outcome(damaged));
    }),
    SEEDED,
  );
});

test('noise is never taken for success', () => {
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 200, size: 'max' }), (noise) => {
      const frame = Buffer.concat([Buffer.from([0, 0, 0, noise.length]), noise]);
      expect(outcome(frame)).toBeInstanceOf(Error);
    }),
    SEEDED,
  );
});

test('an overlong reply is refused at its fourth byte', () => {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(MAX_REPLY_BYTES);
  expect(decodeReply(length)).toBeUndefined();
  length.writeUInt32BE(MAX_REPLY_BYTES + 1);
  expect(() => decodeReply(length)).toThrow('begins');
});

test("another call's reply, and a state that is missing or new, are refused", () => {
  expect(() => decodeReply(exceptionFrame('java.io.IOException', 'no', 1))).toThrow('another call');
  expect(() => decodeStatus(Uint8Array.of())).toThrow('state');
  expect(() => decodeStatus(Uint8Array.of(8, 4))).toThrow('state is 4');
});
