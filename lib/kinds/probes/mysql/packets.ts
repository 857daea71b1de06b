/** The packets of MySQL's protocol that a probe sends and reads. The readers throw on one that is cut short. */

/** Three bytes of length, and the packet's number within its exchange. */
export const HEADER_BYTES = 4;

/** The first byte of a packet from the server. */
export const MARK = { ok: 0x00, more: 0x01, greeting: 0x0a, null: 0xfb, end: 0xfe, failure: 0xff };

const CAN = {
  longPassword: 0x1,
  database: 0x8,
  protocol41: 0x200,
  tls: 0x800,
  secureLogin: 0x8000,
  manyResults: 0x20000,
  plugins: 0x80000,
};
const ALWAYS = CAN.longPassword | CAN.protocol41 | CAN.secureLogin | CAN.manyResults | CAN.plugins;
const UTF8MB4 = 45;
const NONCE_BYTES = 20;

export const QUIT = Buffer.of(0x01);

export interface Challenge {
  plugin: string;
  nonce: Buffer;
}

export interface Failure {
  code: number;
  message: string;
}

export function framed(payload: Buffer, sequence: number): Buffer {
  const header = Buffer.of(0, 0, 0, sequence);
  header.writeUIntLE(payload.length, 0, 3);
  return Buffer.concat([header, payload]);
}

export function readGreeting(packet: Buffer): Challenge & { offersTls: boolean } {
  // After the server's version and the connection's id. The nonce is in two pieces.
  const at = packet.indexOf(0) + 5;
  return {
    offersTls: (packet.readUInt16LE(at + 9) & CAN.tls) !== 0,
    nonce: Buffer.concat([packet.subarray(at, at + 8), packet.subarray(at + 27, at + 39)]),
    plugin: packet.toString('latin1', at + 40).split('\0')[0] ?? '',
  };
}

/** The server asks for another plugin than the one that it named in its greeting. */
export function readSwitch(packet: Buffer): Challenge {
  const end = packet.indexOf(0);
  return {
    plugin: packet.toString('latin1', 1, end),
    nonce: packet.subarray(end + 1, end + 1 + NONCE_BYTES),
  };
}

export function readFailure(packet: Buffer): Failure {
  return { code: packet.readUInt16LE(1), message: packet.toString('utf8', 3).replace(/^#.{5}/, '') };
}

/** Undefined for NULL. A longer value than this reads is neither a truth nor a position. */
export function readFirstValue(row: Buffer): string | undefined {
  const length = row.readUInt8(0);
  return length === MARK.null ? undefined : row.toString('latin1', 1, 1 + length);
}

/** By itself, this asks for TLS. */
export function loginHead(isSecure: boolean, database: string | undefined): Buffer {
  const head = Buffer.alloc(32);
  head.writeUInt32LE(ALWAYS | (isSecure ? CAN.tls : 0) | (database === undefined ? 0 : CAN.database), 0);
  head.writeUInt32LE(2 ** 24, 4);
  head.writeUInt8(UTF8MB4, 8);
  return head;
}

export function login(head: Buffer, user: string, proof: Buffer, ...names: (string | undefined)[]): Buffer {
  const ends = names.filter((name) => name !== undefined).map(terminated);
  return Buffer.concat([head, terminated(user), Buffer.of(proof.length), proof, ...ends]);
}

export function query(text: string): Buffer {
  return Buffer.from(`\x03${text}`);
}

export function terminated(text: string): Buffer {
  return Buffer.from(`${text}\0`);
}
