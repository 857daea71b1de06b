import { once } from 'node:events';
import { Socket } from 'node:net';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { hadoopProbe, serviceStatus, transition } from '../../../lib/kinds/probes/hadoop/ha-service.ts';
import { exceptionFrame, FakeHaService, recorded } from './fake-ha-service.ts';
import { answering, BRIEF, error, IP, PATIENT, unstalled } from './support.ts';

const probe = (port, check, limits = PATIENT) => hadoopProbe(IP, { port, user: 'hdfs', check }, limits);
const tell = (port, role, limits = PATIENT) => transition(IP, { port, user: 'hdfs' }, role, limits);
const readings = (port) => Promise.all(['health', 'active', 'ready'].map((check) => probe(port, check)));

async function fake(settings = {}, kind = 'hdfs') {
  const service = await new FakeHaService(kind).start();
  onTestFinished(() => service.crash());
  return Object.assign(service, settings);
}

/** What loopback cannot be made to do: a connection attempt that meets this fate. */
function connectionsMeet(fate) {
  const connect = vi.spyOn(Socket.prototype, 'connect');
  onTestFinished(() => connect.mockRestore());
  connect.mockImplementation(function () {
    fate(this);
    return this;
  });
}

describe('probes', () => {
  test.each([
    [{ state: 'active' }, 'yes yes yes'],
    [{ state: 'standby' }, 'yes no yes'],
    [{ state: 'observer' }, 'yes no no'],
    [{ safeMode: true }, 'yes no no'],
    [{ state: 'active', sick: true }, 'no yes yes'],
    [{ starting: true }, 'no no no'],
  ])('%j: health, active and ready are %s', async (settings, expected) => {
    const { port } = await fake(settings);
    expect((await readings(port)).map(({ kind }) => kind).join(' ')).toBe(expected);
  });

  test('the status tells an observer from one that is starting', async () => {
    const service = await fake({ state: 'observer' });
    const status = () => serviceStatus(IP, { port: service.port, user: 'anyone' }, PATIENT);
    expect(await status()).toMatchObject({ kind: 'status', state: 'observer', ready: false });
    service.starting = true;
    expect(await status()).toMatchObject({ kind: 'status', state: 'initializing', ready: false });
  });

  test.each([
    ['a wrong user', recorded.nameNodeDenied, /^AccessControlException: Access denied for user nobody/],
    ['Kerberos', recorded.kerberosRequired, /SIMPLE authentication is not enabled/],
    ["a JournalNode's port", recorded.noSuchProtocol, /Unknown protocol/],
    ['a web port', 'HTTP/1.1 400 Illegal character CNTL=0x0\r\n\r\n', /not Hadoop IPC.*HTTP\/1.1 400/],
    ['shed load', exceptionFrame('org.apache.hadoop.ipc.RetriableException', 'Server too busy'), /too busy/],
  ])('%s is no evidence', async (_, reply, detail) => {
    const port = await answering((socket) => socket.end(reply));
    expect(await readings(port)).toEqual([error(detail), error(detail), error(detail)]);
  });

  test('a dead process, or one that dies before it has answered, is refused', async () => {
    const service = await fake();
    service.crash();
    expect(await probe(service.port, 'health')).toEqual({ kind: 'refused' });
    const port = await answering((socket) => socket.end(recorded.active.subarray(0, 20)));
    expect(await probe(port, 'active')).toEqual({ kind: 'refused' });
  });

  test('a connection that the server has ended is closed, not leaked', async () => {
    const port = await answering((socket) => socket.end());
    const connect = vi.spyOn(Socket.prototype, 'connect');
    onTestFinished(() => connect.mockRestore());
    const reading = probe(port, 'health');
    await once(connect.mock.contexts[0], 'close');
    expect(await reading).toEqual({ kind: 'refused' });
  });

  test('an impossible port is an error, not a rejection', async () => {
    expect(await probe(70_000, 'health')).toEqual(error('BAD_PORT'));
  });

  test("the watcher's own stall is not held against the node", async () => {
    const { port } = await fake();
    const reading = probe(port, 'health', { connectMs: 500, answerMs: 500 });
    process.nextTick(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700));
    expect((await reading).kind).toMatch(/yes|error/);
  });
});

describe('transitions', () => {
  test('each is done when it returns, and may be repeated', async () => {
    const service = await fake();
    for (const role of ['active', 'active', 'standby', 'standby']) {
      expect(await tell(service.port, role)).toEqual({ outcome: 'done' });
      expect(service.state).toBe(role);
    }
  });

  test('none is sent once its time has passed', async () => {
    const service = await fake();
    const late = await transition(IP, { port: service.port, user: 'hdfs' }, 'active', PATIENT, () => false);
    expect(late).toEqual({ outcome: 'withheld' });
    expect([await probe(service.port, 'active'), service.calls]).toEqual([
      { kind: 'no' },
      ['getServiceStatus'],
    ]);
  });

  test('probes hang while one runs', async () => {
    let finish;
    const service = await fake({ duringTransition: () => new Promise((resolve) => (finish = resolve)) });
    const promotion = tell(service.port, 'active');
    await vi.waitUntil(() => finish, { timeout: 20_000 });
    expect(await unstalled(() => probe(service.port, 'health', BRIEF))).toEqual({ kind: 'hung' });
    finish();
    expect(await promotion).toEqual({ outcome: 'done' });
  });

  test.each([
    [{ state: 'observer' }, 'hdfs', 'rejected', "from 'observer' to 'active'"],
    [{ automaticFailover: true }, 'hdfs', 'forbidden', 'automatic HA is enabled'],
    [{ kerberos: true }, 'hdfs', 'forbidden', 'SIMPLE authentication'],
    [{ starting: true }, 'hdfs', 'rejected', 'still not started'],
    [{ promotionFails: true }, 'yarn', 'rejected', 'refreshAll'],
  ])('%j is refused with its reason', async (settings, kind, outcome, words) => {
    const { port } = await fake(settings, kind);
    const reason = expect.stringContaining(words);
    expect(await tell(port, 'active')).toEqual({ outcome, reason });
  });

  test('nothing is sent without a connection', async () => {
    const service = await fake();
    service.crash();
    expect(await tell(service.port, 'active')).toEqual({ outcome: 'not-sent', miss: { kind: 'refused' } });

    connectionsMeet(() => {});
    const silent = { outcome: 'not-sent', miss: { kind: 'silent' } };
    expect(await tell(1, 'active', { connectMs: 10, answerMs: 20_000 })).toEqual(silent);
    connectionsMeet((socket) =>
      socket.destroy(Object.assign(new Error('connect'), { code: 'EHOSTUNREACH' })),
    );
    expect(await tell(1, 'active')).toEqual(silent);
  });

  test('a server that dies meanwhile, or talks nonsense, leaves the outcome unknown', async () => {
    const { port } = await fake({ promotionFails: true });
    expect(await tell(port, 'active')).toEqual({ outcome: 'unknown', miss: { kind: 'refused' } });
    const garbled = await answering((socket) => socket.write('nonsense'));
    expect(await tell(garbled, 'active')).toEqual({ outcome: 'unknown', miss: error('not Hadoop IPC') });
  });

  test('a promotion that was given up can still land when the server thaws', async () => {
    const service = await fake();
    const thaw = service.freeze();
    expect(await tell(service.port, 'active', BRIEF)).toMatchObject({ outcome: 'unknown' });
    thaw();
    expect(await probe(service.port, 'active')).toEqual({ kind: 'yes' });
    expect(service.calls).toEqual(['transitionToActive', 'getServiceStatus']);
  });

  test('giving up resets the connection, so that the kernel stops retransmitting', async () => {
    const failures = [];
    const port = await answering((socket) => socket.on('error', ({ code }) => failures.push(code)));
    await tell(port, 'active', BRIEF);
    await vi.waitUntil(() => failures.length > 0, { timeout: 20_000 });
    expect(failures).toEqual(['ECONNRESET']);
  });
});
