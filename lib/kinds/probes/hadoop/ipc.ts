/**
 * HAServiceProtocol in Hadoop's IPC framing, after RpcHeader.proto, IpcConnectionContext.proto,
 * ProtobufRpcEngine.proto and HAServiceProtocol.proto. They are proto2, so zeros are written too.
 */
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { sample } from '../common/connection.ts';

export type Method = 'monitorHealth' | 'getServiceStatus' | 'transitionToActive' | 'transitionToStandby';

export interface RemoteException {
  /** The Java class, without its package. */
  name: string;
  /** The message, without its stack trace. */
  message: string;
}

export type Reply = { result: Uint8Array } | { exception: RemoteException };

export interface ServiceStatus {
  state: (typeof STATES)[number];
  ready: boolean;
  /** Why it is not ready to become active, such as safe mode. */
  notReadyReason?: string;
}

/** A stack trace with several causes takes a few kilobytes. */
export const MAX_REPLY_BYTES = 256 * 1024;

const PROTOCOL = 'org.apache.hadoop.ha.HAServiceProtocol';
const PROTOCOL_VERSION = 1;
/** "hrpc", IPC version 9, the default service class, no SASL. */
const PREAMBLE = Buffer.from('hrpc\x09\x00\x00', 'latin1');
const LENGTH_BYTES = 4;
const PROTOCOL_BUFFER_KIND = 2;
const FINAL_PACKET = 0;
const CONTEXT_CALL = { id: -3, retries: -1 };
const ONLY_CALL = { id: 0, retries: 0 };
/** A server whose own automatic failover is on refuses this source, so we can never fight a ZKFC. */
const REQUEST_BY_USER = 0;
const [SUCCESS, ERROR, FATAL] = [0, 1, 2];
const STATES = ['initializing', 'active', 'standby', 'observer'] as const;

/** All that a client sends on a connection that carries one call. `clientId` is 16 random bytes. */
export function encodeCall(method: Method, user: string, clientId: Uint8Array): Buffer {
  const header = (call: typeof ONLY_CALL) =>
    encode({
      1: PROTOCOL_BUFFER_KIND,
      2: FINAL_PACKET,
      3: zigzag(call.id),
      4: clientId,
      5: zigzag(call.retries),
    });
  const context = encode({ 2: encode({ 1: user }), 3: PROTOCOL });
  const request = encode({ 1: method, 2: PROTOCOL, 3: PROTOCOL_VERSION });
  const parameters = encode(method.startsWith('transition') ? { 1: encode({ 1: REQUEST_BY_USER }) } : {});
  return Buffer.concat([
    PREAMBLE,
    frame(header(CONTEXT_CALL), context),
    frame(header(ONLY_CALL), request, parameters),
  ]);
}

/** The reply that these bytes begin with, or undefined if it takes more to tell. Throws if there is none. */
export function decodeReply(received: Buffer): Reply | undefined {
  if (received.length < LENGTH_BYTES) return undefined;
  const length = received.readUInt32BE();
  if (length > MAX_REPLY_BYTES) {
    throw new Error(`it begins ${sample(received.toString('latin1'), 24)}`);
  }
  if (received.length < LENGTH_BYTES + length) return undefined;

  const reader = new BinaryReader(received.subarray(LENGTH_BYTES, LENGTH_BYTES + length));
  const header = decode(reader.bytes());
  const status = header.numbers.get(2);
  // A fatal reply may be about the connection rather than the call.
  if (status !== FATAL && header.numbers.get(1) !== ONLY_CALL.id) throw new Error('it answers another call');
  if (status === SUCCESS) return { result: reader.bytes() };
  if (status !== ERROR && status !== FATAL) throw new Error(`its status is ${status}`);
  const name = header.texts.get(4)?.split(/[.$]/).at(-1);
  if (!name) throw new Error('it is a failure without an exception');
  return { exception: { name, message: header.texts.get(5)?.split('\n\tat ')[0] ?? '' } };
}

/** Reads the result of `getServiceStatus`. Throws if it is none. */
export function decodeStatus(result: Uint8Array): ServiceStatus {
  const { numbers, texts } = decode(result);
  const state = STATES[numbers.get(1) ?? -1];
  if (!state) throw new Error(`its state is ${numbers.get(1)}`);
  const ready = numbers.get(2) === 1;
  const notReadyReason = texts.get(3);
  return ready || !notReadyReason ? { state, ready } : { state, ready, notReadyReason };
}

function frame(...messages: Uint8Array[]): Buffer {
  const body = messages.reduce((writer, message) => writer.bytes(message), new BinaryWriter()).finish();
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

function encode(fields: Record<number, number | string | Uint8Array>): Uint8Array {
  const writer = new BinaryWriter();
  for (const [field, value] of Object.entries(fields)) {
    if (typeof value === 'number') writer.tag(Number(field), WireType.Varint).uint32(value);
    else writer.tag(Number(field), WireType.LengthDelimited).bytes(Buffer.from(value));
  }
  return writer.finish();
}

/** How an sint32 is written. */
function zigzag(value: number): number {
  return (value << 1) ^ (value >> 31);
}

function decode(message: Uint8Array) {
  const reader = new BinaryReader(message);
  const numbers = new Map<number, number>();
  const texts = new Map<number, string>();
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    if (type === WireType.Varint) numbers.set(field, reader.uint32());
    else if (type === WireType.LengthDelimited) texts.set(field, reader.string());
    else reader.skip(type, field);
  }
  return { numbers, texts };
}
