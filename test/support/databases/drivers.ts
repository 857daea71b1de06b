/** What a client says to each database. */
import { Socket } from 'node:net';
import { createClient } from '@redis/client';
import pg from 'pg';

export type Database = 'postgres' | 'redis';

export interface Endpoint {
  host: string;
  port: number;
}

export const PORTS: Record<Database, number> = { postgres: 5432, redis: 6379 };
/** The name of PostgreSQL's user, its password and its database. */
export const APP = 'app';
/** What the sentinels call the primary. */
export const MONITORED = 'bench';

export interface Session {
  /** The server's own `host:port`, whichever address led to it. */
  server: string;
  isPrimary(): Promise<boolean>;
  write(number: number): Promise<unknown>;
  readAll(): Promise<number[]>;
}

/** The signal ends the connection. */
export type Driver<Opened = Session> = (endpoint: Endpoint, signal: AbortSignal) => Promise<Opened>;

const isMissingTable = (error: unknown) => error instanceof pg.DatabaseError && error.code === '42P01';

const postgres: Driver = async (endpoint, signal) => {
  const login = { user: APP, password: APP, database: APP, ssl: false };
  const client = new pg.Client({ ...endpoint, ...login, stream: () => new Socket({ signal }) });
  await client.on('error', () => {}).connect();
  const column = async (text: string) =>
    (await client.query<[string]>({ text, rowMode: 'array' })).rows.map(([value]) => value);
  const insert = (number: number) => client.query('INSERT INTO writes VALUES ($1)', [number]);
  const [server = ''] = await column("SELECT host(inet_server_addr()) || ':' || inet_server_port()");
  return {
    server,
    // As libpq does for target_session_attrs=read-write.
    isPrimary: async () => (await column('SHOW transaction_read_only'))[0] === 'off',
    write: (number) =>
      insert(number).catch(async (error: unknown) => {
        if (!isMissingTable(error)) throw error;
        await client.query('CREATE TABLE IF NOT EXISTS writes (number bigint PRIMARY KEY)');
        return insert(number);
      }),
    readAll: () =>
      column('SELECT number FROM writes').then(
        (numbers) => numbers.map(Number),
        (error: unknown) => (isMissingTable(error) ? [] : Promise.reject(error as Error)),
      ),
  };
};

/** Copied for each connection. Making a client afresh takes 20 ms of CPU, which would add to an outage. */
const REDIS_CLIENT = createClient({ disableClientInfo: true });

function connectToRedis(endpoint: Endpoint, signal: AbortSignal) {
  const socket = { ...endpoint, signal, reconnectStrategy: false } as const;
  return REDIS_CLIENT.duplicate({ socket })
    .on('error', () => {})
    .connect();
}

const KEY = 'write:';

const redis: Driver = async (endpoint, signal) => {
  const client = await connectToRedis(endpoint, signal);
  return {
    server: (await client.clientInfo()).laddr ?? '',
    isPrimary: async () => (await client.role())?.role === 'master',
    write: (number) => client.set(`${KEY}${number}`, '1'),
    async readAll() {
      // KEYS would stall the server for long enough to look like a fault.
      const numbers = new Set<number>();
      for await (const keys of client.scanIterator({ MATCH: `${KEY}*`, COUNT: 5000 })) {
        for (const key of keys) numbers.add(Number(key.slice(KEY.length)));
      }
      return [...numbers];
    },
  };
};

export const DRIVERS: Record<Database, Driver> = { postgres, redis };

/** Gives what asks a sentinel for the primary's host. */
export const sentinel: Driver<() => Promise<string | undefined>> = async (endpoint, signal) => {
  const client = await connectToRedis(endpoint, signal);
  return async () =>
    (await client.sendCommand<string[] | null>(['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', MONITORED]))?.[0];
};
