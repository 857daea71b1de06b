/** Finds the primary as each contender's clients do, but without their back-off. */
import { setTimeout as delay } from 'node:timers/promises';
import { type Connection, connect, EVERY_MS } from './connection.ts';
import { type Database, DRIVERS, type Endpoint, sentinel, type Session } from './drivers.ts';

export interface Target {
  database: Database;
  /** One address, or every node. The first that takes writes is used. */
  endpoints: Endpoint[];
  /** With these, only the node that they name is used. */
  sentinels?: Endpoint[];
}

export interface Primary {
  connection: Connection<Session>;
  /** False once a sentinel has named another, which the better clients learn by subscription. */
  isCurrent(): boolean;
}

/** Returns what waits for a primary. Everything ends with the signal. */
export function primaryFinder({ database, endpoints, sentinels }: Target, signal: AbortSignal) {
  const named = sentinels && followSentinels(sentinels, signal);

  async function awaitPrimary(endpoint: Endpoint, search: AbortController): Promise<Primary> {
    const isCurrent = () => !named || named() === endpoint.host;
    const isOver = () => search.signal.aborted || signal.aborted;
    for (;;) {
      const connection = await connect(DRIVERS[database], endpoint, search.signal);
      try {
        for (; !isOver(); await delay(EVERY_MS)) {
          if (!isCurrent() || !(await connection.use((session) => session.isPrimary())) || isOver()) continue;
          search.abort();
          return { connection, isCurrent };
        }
        connection.close();
      } catch {
        await delay(EVERY_MS);
      }
    }
  }

  return async (): Promise<Primary> => {
    signal.throwIfAborted();
    const search = new AbortController();
    const end = () => search.abort();
    signal.addEventListener('abort', end);
    try {
      return await Promise.any(endpoints.map((endpoint) => awaitPrimary(endpoint, search)));
    } finally {
      signal.removeEventListener('abort', end);
    }
  };
}

/** The latest change of mind counts, so a sentinel that is out of date misleads nobody. */
function followSentinels(sentinels: Endpoint[], signal: AbortSignal): () => string | undefined {
  let latest: string | undefined;

  async function follow(endpoint: Endpoint): Promise<void> {
    for (let last: string | undefined; ; await delay(EVERY_MS)) {
      const connection = await connect(sentinel, endpoint, signal);
      try {
        for (; ; await delay(EVERY_MS, undefined, { signal })) {
          const host = await connection.use((ask) => ask());
          if (host !== last) latest = last = host;
        }
      } catch {
        connection.close();
      }
    }
  }

  for (const endpoint of sentinels) follow(endpoint).catch(() => {});
  return () => latest;
}
