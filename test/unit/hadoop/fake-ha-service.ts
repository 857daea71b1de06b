/** A NameNode or ResourceManager as a watcher meets it. Its replies are those recorded from real ones. */
import { readFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { listen } from '../../../lib/local/os/loopback.ts';

/** Whole frames from Hadoop 3.5.0, and `clientRequest`, which `hdfs haadmin -transitionToActive` sent. */
export const recorded: Record<string, Buffer> = Object.fromEntries(
  Object.entries<string>(JSON.parse(readFileSync(new URL('recorded/ipc.json', import.meta.url), 'utf8'))).map(
    ([name, base64]) => [name, Buffer.from(base64, 'base64')],
  ),
);

type Role = 'active' | 'standby';

export class FakeHaService {
  state: Role | 'observer' = 'standby';
  /** Not ready, though it lets itself be promoted. */
  safeMode = false;
  /** Fails its health check, as with a full disk. */
  sick = false;
  /** Listens, but turns every call away. */
  starting = false;
  kerberos = false;
  /** Hadoop's own automatic failover, under which it refuses transitions. */
  automaticFailover = false;
  /** A NameNode then exits without a reply. A ResourceManager replies, and stays a standby. */
  promotionFails = false;
  /** Awaited during each change of role, which holds up every other call. */
  duringTransition: (role: Role) => Promise<unknown> = async () => {};
  /** In the order in which they ran. */
  readonly calls: string[] = [];
  port = 0;

  readonly #kind: 'hdfs' | 'yarn';
  readonly #superuser: string;
  #queue: Promise<unknown> = Promise.resolve();
  #close = () => {};
  #life = 0;

  constructor(kind: 'hdfs' | 'yarn' = 'hdfs', superuser = 'hdfs') {
    this.#kind = kind;
    this.#superuser = superuser;
  }

  /** Starts as a standby on loopback. After a crash, it takes the same port again. */
  async start(port = this.port): Promise<this> {
    const listener = await listen(
      createServer({ allowHalfOpen: true }, (socket) => this.#serve(socket)),
      port,
    );
    this.state = 'standby';
    this.port = listener.port;
    this.#close = () => listener.close();
    return this;
  }

  /** Calls that are waiting or running are lost. */
  crash(): void {
    this.#life++;
    this.#queue = Promise.resolve();
    this.#close();
  }

  /** Accepts connections and answers nothing. At the thaw, even calls whose caller has gone are run. */
  freeze(): () => void {
    let thaw = () => {};
    const thawed = new Promise<void>((resolve) => (thaw = resolve));
    this.#queue = this.#queue.then(() => thawed);
    return thaw;
  }

  #serve(socket: Socket): void {
    const life = this.#life;
    let received = Buffer.alloc(0);
    socket.on('error', () => {}).on('end', () => socket.end());
    socket.on('data', (chunk) => {
      received = Buffer.concat([received, chunk]);
      const call = readCall(received);
      if (!call) return;
      this.#queue = this.#queue.then(async () => {
        const reply = life === this.#life && (await this.#answer(call));
        if (!reply) return;
        // Nothing promises that a frame arrives whole.
        socket.setNoDelay().write(reply.subarray(0, 3));
        setImmediate(() => (this.kerberos ? socket.end(reply.subarray(3)) : socket.write(reply.subarray(3))));
      });
    });
  }

  async #answer({ method, user }: Call) {
    if (this.kerberos) return recorded.kerberosRequired;
    if (this.starting) return recorded.nameNodeStarting;
    this.calls.push(method);
    if (method === 'getServiceStatus') {
      return recorded[this.safeMode && this.state === 'standby' ? 'safeMode' : this.state];
    }
    // By default, a ResourceManager takes anyone for an administrator.
    if (this.#kind === 'hdfs' && user !== this.#superuser) return recorded.nameNodeDenied;
    if (method === 'monitorHealth') return this.sick ? recorded.sick : recorded.healthy;
    if (this.automaticFailover) return recorded.automaticFailoverOn;
    return this.#become(method === 'transitionToActive' ? 'active' : 'standby');
  }

  async #become(role: Role) {
    if (this.state === role) return recorded.transitioned;
    if (this.state === 'observer' && role === 'active') return recorded.observerToActive;
    const life = this.#life;
    await this.duringTransition(role);
    if (life !== this.#life) return undefined;
    if (role === 'standby' || !this.promotionFails) {
      this.state = role;
      return recorded.transitioned;
    }
    if (this.#kind === 'yarn') return recorded.resourceManagerFailed;
    this.crash();
    return undefined;
  }
}

interface Call {
  method: string;
  user: string;
}

function readCall(bytes: Buffer): Call | undefined {
  const [context, call] = framesOf(bytes);
  if (!context || !call) return undefined;
  const text = (field?: Uint8Array) => Buffer.from(field ?? []).toString();
  return {
    user: text(fieldsOf(fieldsOf(context[1]).get(2)).get(1)),
    method: text(fieldsOf(call[1]).get(1)),
  };
}

/** The messages in each whole frame that follows a client's preamble. */
export function framesOf(bytes: Buffer): Uint8Array[][] {
  const frames = [];
  for (let rest = bytes.subarray(7); rest.length >= 4 && rest.length >= 4 + rest.readUInt32BE();) {
    const reader = new BinaryReader(rest.subarray(4, 4 + rest.readUInt32BE()));
    const messages = [];
    while (reader.pos < reader.len) messages.push(reader.bytes());
    frames.push(messages);
    rest = rest.subarray(4 + reader.len);
  }
  return frames;
}

export function fieldsOf(message: Uint8Array = new Uint8Array()): Map<number, Uint8Array> {
  const reader = new BinaryReader(message);
  const fields = new Map<number, Uint8Array>();
  while (reader.pos < reader.len) {
    const [field, type] = reader.tag();
    fields.set(field, type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type));
  }
  return fields;
}

/** A frame for an exception of which there is no recording. */
export function exceptionFrame(className: string, message: string, callId = 0): Buffer {
  const header = new BinaryWriter().tag(1, WireType.Varint).uint32(callId).tag(2, WireType.Varint).uint32(1);
  header.tag(4, WireType.LengthDelimited).string(className).tag(5, WireType.LengthDelimited).string(message);
  const frame = Buffer.concat([Buffer.alloc(4), new BinaryWriter().bytes(header.finish()).finish()]);
  frame.writeUInt32BE(frame.length - 4);
  return frame;
}
