import { Socket, type TcpNetConnectOpts } from 'node:net';
import { LOOPBACK, retransmit } from '../os/loopback.ts';

/** The loopback port that a connection reaches, or undefined when its packets are dropped. */
export type Route = (host: string, port: number) => Promise<number | undefined>;

/**
 * Puts this process inside the local VPC, beneath every library. No name is resolved and no connection leaves
 * the machine: one that has no route stays unanswered, as it does behind a security group.
 */
export function joinNetwork(route: Route): void {
  const connect: (this: Socket, options: TcpNetConnectOpts) => Socket = Reflect.get(
    Socket.prototype,
    'connect',
  );

  async function dial(socket: Socket, options: TcpNetConnectOpts, host: string): Promise<void> {
    const port = await retransmit(socket, () => route(host, Number(options.port)));
    if (port === undefined) return;
    connect.call(socket, { ...options, host: LOOPBACK, port });
    // A partition cuts a connection that is kept for further requests too.
    const write = socket._write.bind(socket);
    socket._write = (...words) => {
      if (socket.bytesRead === 0) return write(...words);
      retransmit(socket, () => route(host, Number(options.port))).then(
        (way) => way !== undefined && write(...words),
        (error: Error) => socket.destroy(error),
      );
    };
  }

  Socket.prototype.connect = function (this: Socket, ...args: unknown[]) {
    const { options, listener } = normalise(args.flat());
    if (listener) this.once('connect', listener);
    const host = options.host ?? 'localhost';
    if (host === LOOPBACK || host === 'localhost') return connect.call(this, { ...options, host: LOOPBACK });
    // Makes the socket hold back writes, as it does during a handshake.
    Object.assign(this, { connecting: true });
    dial(this, options, host).catch((error: Error) => this.destroy(error));
    return this;
  };
}

function normalise(args: unknown[]) {
  const [first, second] = args;
  const options =
    typeof first === 'object'
      ? first
      : { port: first, host: typeof second === 'string' ? second : undefined };
  return {
    options: options as TcpNetConnectOpts,
    listener: args.find((arg): arg is () => void => typeof arg === 'function'),
  };
}
