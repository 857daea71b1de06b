import { connect, createServer, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import type { Instance } from './hosts/instance.ts';
import { listen, LOOPBACK, retransmit } from './os/loopback.ts';

export interface AddressRoute {
  /** The instance that the address is on. */
  holder(): Instance | undefined;
  /** The loopback port that a new connection reaches, if its packets get through. */
  port(): number | undefined;
  /** A name is looked up once, so its open connections stay where they are when it moves. */
  isName: boolean;
}

export interface FloatingAddress {
  /** `host:port` */
  address: string;
  /** Call when the holder, or whether it can be reached, may have changed. */
  refresh(): void;
  close(): void;
}

/** A loopback listener that carries connections to whichever instance holds an address. */
export async function openFloatingAddress(route: AddressRoute): Promise<FloatingAddress> {
  const connections = new Set<Connection>();

  async function accept(client: Socket): Promise<void> {
    client.on('error', () => {});
    const sent = client.pipe(new PassThrough());
    const giveUp = () => client.destroy();
    client.once('end', giveUp);
    const port = await retransmit(client, () => route.port());
    client.off('end', giveUp);
    if (port === undefined) return;
    const connection = new Connection(route, client, sent, port);
    connections.add(connection);
    client.on('close', () => connections.delete(connection));
  }

  const listener = await listen(
    createServer({ allowHalfOpen: true, noDelay: true }, (client) => void accept(client)),
  );
  return {
    address: `${LOOPBACK}:${listener.port}`,
    refresh() {
      for (const connection of connections) connection.refresh();
    },
    close: () => listener.close(),
  };
}

/** An open connection. Security groups no longer apply to it, and it hangs while its host cannot be reached. */
class Connection {
  readonly #route: AddressRoute;
  readonly #client: Socket;
  readonly #sent: PassThrough;
  readonly #service: Socket;
  readonly #instance: Instance | undefined;
  readonly #boots: number | undefined;
  #flowing = false;

  constructor(route: AddressRoute, client: Socket, sent: PassThrough, port: number) {
    this.#route = route;
    this.#client = client;
    this.#sent = sent;
    this.#instance = route.holder();
    this.#boots = this.#instance?.boots;
    this.#service = connect({ host: LOOPBACK, port, allowHalfOpen: true, noDelay: true });
    this.#service.on('error', () => this.refresh());
    client.on('close', () => this.#service.destroy());
    this.refresh();
  }

  refresh(): void {
    const holder = this.#route.isName ? this.#instance : this.#route.holder();
    const flowing = holder?.reachable ?? false;
    const forgotten = holder !== this.#instance || holder?.boots !== this.#boots || this.#service.errored;
    if (flowing && forgotten) this.#reset();
    else if (flowing && !this.#flowing) this.#sent.pipe(this.#service).pipe(this.#client);
    else if (!flowing) {
      this.#sent.unpipe();
      this.#service.unpipe();
    }
    this.#flowing = flowing;
  }

  #reset(): void {
    if (this.#client.writableEnded) this.#client.destroy();
    else if (!this.#client.destroyed) this.#client.resetAndDestroy();
  }
}
