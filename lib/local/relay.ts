import { connect, createServer, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { listen, LOOPBACK, retransmit } from './os/loopback.ts';

/** The way that one connection takes. */
export interface Path {
  /** The loopback port at its far end. */
  port: number;
  /** Whether its packets get through now. */
  carries(): boolean;
  /** Whether they would reach a host that knows nothing of the connection. */
  isForgotten(): boolean;
}

/** The path for a new connection, if its packets get through. */
export type Dial = () => Path | undefined;

export interface Relay {
  port: number;
  /** Call when a path may have changed. */
  refresh(): void;
  close(): void;
}

/** A loopback listener that carries connections as a network would, faults included. */
export async function openRelay(dial: Dial): Promise<Relay> {
  const connections = new Set<Connection>();

  async function accept(client: Socket): Promise<void> {
    client.on('error', () => {});
    const sent = client.pipe(new PassThrough());
    const giveUp = () => client.destroy();
    client.once('end', giveUp);
    const path = await retransmit(client, dial);
    client.off('end', giveUp);
    if (path === undefined) return;
    const connection: Connection = new Connection(path, client, sent, () => connections.delete(connection));
    connections.add(connection);
  }

  const listener = await listen(
    createServer({ allowHalfOpen: true, noDelay: true }, (client) => void accept(client)),
  );
  return {
    port: listener.port,
    refresh() {
      for (const connection of connections) connection.refresh();
    },
    close() {
      listener.close();
      for (const connection of connections) connection.reset();
    },
  };
}

/** An open connection. Security groups no longer apply to it. While its path is cut, not even a close crosses it. */
class Connection {
  readonly #path: Path;
  readonly #client: Socket;
  readonly #sent: PassThrough;
  readonly #service: Socket;
  #flowing = false;

  constructor(path: Path, client: Socket, sent: PassThrough, onClosed: () => void) {
    this.#path = path;
    this.#client = client;
    this.#sent = sent;
    this.#service = connect({ host: LOOPBACK, port: path.port, allowHalfOpen: true, noDelay: true });
    const ends = [client, this.#service];
    for (const end of ends) {
      end.on('error', () => this.refresh());
      end.on('close', () => ends.every(({ destroyed }) => destroyed) && onClosed());
    }
    this.refresh();
  }

  refresh(): void {
    const flowing = this.#path.carries();
    const isBroken = this.#path.isForgotten() || this.#client.errored || this.#service.errored;
    if (flowing && isBroken) this.reset();
    else if (flowing && !this.#flowing) this.#sent.pipe(this.#service).pipe(this.#client);
    else if (!flowing) {
      this.#sent.unpipe();
      this.#service.unpipe();
    }
    this.#flowing = flowing;
  }

  reset(): void {
    for (const end of [this.#client, this.#service]) {
      // Node cannot reset a socket that it is opening or has begun to shut down.
      if (end.connecting || end.writableEnded) end.destroy();
      else if (!end.destroyed) end.resetAndDestroy();
    }
  }
}
