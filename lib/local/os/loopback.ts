import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';

/** The only address that the local cloud binds or connects to. */
export const LOOPBACK = '127.0.0.1';

export interface Listener {
  port: number;
  /** Also drops the open connections. */
  close(): void;
}

export async function listen(server: Server, port = 0): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(port, LOOPBACK), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/**
 * A port that stays free for a service that comes and goes. It lies below the range that the system hands
 * out, and holding the port above it keeps other local clouds away.
 */
export async function reservePort(): Promise<Listener> {
  for (let attempts = 1; ; attempts++) {
    const port = 2 * randomInt(5000, 16_000);
    let claim: Listener | undefined;
    try {
      claim = await listen(createServer(), port + 1);
      (await listen(createServer(), port)).close();
      return { ...claim, port };
    } catch (error) {
      claim?.close();
      if (attempts === 100) throw error;
    }
  }
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** Tries again as TCP does with an unanswered connection attempt, until there is a way or the socket is given up. */
export async function retransmit<Way>(
  socket: Socket,
  attempt: () => Way | undefined | Promise<Way | undefined>,
): Promise<Way | undefined> {
  for (let waitMs = 1000; !socket.destroyed; waitMs *= 2) {
    const way = await attempt();
    if (way !== undefined && !socket.destroyed) return way;
    await delay(waitMs, undefined, { ref: false });
  }
  return undefined;
}
