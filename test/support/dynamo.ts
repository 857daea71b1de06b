import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect as dial, createServer } from 'node:net';
import { createInterface } from 'node:readline';
import {
  CreateTableCommand,
  DynamoDBClient,
  type KeyType,
  waitUntilTableExists,
} from '@aws-sdk/client-dynamodb';
import { connect } from '../../lib/elector/election/connect.ts';
import { Election } from '../../lib/elector/election/election.ts';
import { LOCK } from '../../lib/elector/election/lock.ts';
import { dynaliteServer } from '../../lib/local/endpoint/dynamodb.ts';
import { offlineEnvironment } from '../../lib/local/offline.ts';
import { listen, LOOPBACK } from '../../lib/local/os/loopback.ts';

const TABLE = 'understudy-test';
const key = (AttributeName: string, KeyType: KeyType) => ({ AttributeName, KeyType });

/** dynalite with a controller's table. Other processes reach it through a relay that can hold up their traffic. */
export async function startTable() {
  const direct = await listen(dynaliteServer());
  let held: (() => unknown)[] | undefined;
  const relay = await listen(
    createServer({ noDelay: true }, (near) => {
      const far = dial({ port: direct.port, host: LOOPBACK, noDelay: true });
      const pass = (action: () => unknown) => (held ? held.push(action) : action());
      for (const [from, to] of [
        [near, far],
        [far, near],
      ] as const) {
        from.on('data', (data: Buffer) => pass(() => to.write(data)));
        from.on('close', () => pass(() => to.end()));
        from.on('error', () => {});
      }
    }),
  );
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  const aws = { endpoint: `http://${LOOPBACK}:${direct.port}`, region: 'us-east-1', credentials };
  const client = new DynamoDBClient(aws);
  await client.send(
    new CreateTableCommand({
      TableName: TABLE,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: ['pk', 'sk', 'directory'].map((AttributeName) => ({
        AttributeName,
        AttributeType: 'S',
      })),
      KeySchema: [key('pk', 'HASH'), key('sk', 'RANGE')],
      GlobalSecondaryIndexes: [
        {
          IndexName: 'directory',
          KeySchema: [key('directory', 'HASH')],
          Projection: { ProjectionType: 'KEYS_ONLY' },
        },
      ],
    }),
  );
  await waitUntilTableExists(
    { client, minDelay: 0.01, maxDelay: 0.05, maxWaitTime: 30 },
    { TableName: TABLE },
  );
  const options = { table: TABLE, aws };
  const env = {
    ...process.env,
    ...offlineEnvironment(`http://${LOOPBACK}:${relay.port}`),
    UNDERSTUDY_TABLE: TABLE,
  };
  const children = new Set<ChildProcess>();
  return {
    options,
    site: (group: string) => connect({ ...options, group }, 30_000),
    /** Spares a test the wait of a group's first election. */
    async found(group: string) {
      const seat = { phase: 'released', epoch: 0, since: 0, reason: '' } as const;
      await new Election(this.site(group)).session(LOCK).takeOver(seat);
    },
    /** Returns a function that lets everything through, late. */
    outage() {
      held = [];
      return () => {
        const actions = held ?? [];
        held = undefined;
        for (const action of actions) action();
      };
    },
    /** Runs Node against this table. `lines` is its output, and `notes` its error output. */
    run(args: string[], moreEnv = {}, onLine = (_line: string) => {}, wrapper: string[] = []) {
      const [file = '', ...rest] = [...wrapper, process.execPath, ...args];
      const child = spawn(file, rest, {
        env: { ...env, ...moreEnv },
        stdio: ['ignore', 'pipe', 'pipe'],
      });
      const exit = once(child, 'close').then(([code]) => code as number | null);
      const run = { child, lines: [] as string[], notes: '', exit };
      createInterface({ input: child.stdout }).on('line', (line) => run.lines.push(line) && onLine(line));
      child.stderr.on('data', (data) => (run.notes += data));
      children.add(child);
      return run;
    },
    close() {
      for (const child of children) child.kill('SIGKILL');
      client.destroy();
      relay.close();
      direct.close();
    },
  };
}
