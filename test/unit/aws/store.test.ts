import { once } from 'node:events';
import {
  CreateTableCommand,
  DeleteTableCommand,
  DynamoDBClient,
  PutItemCommand,
} from '@aws-sdk/client-dynamodb';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { systemClock } from '../../../lib/base/time.ts';
import { dynaliteServer } from '../../../lib/local/endpoint/dynamodb.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { TableModel } from '../../sim/engine/table.ts';

const PATIENCE = 30_000;
const server = dynaliteServer();
let client;
let tables = 0;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  client = new DynamoDBClient({ endpoint: `http://127.0.0.1:${server.address().port}`, maxAttempts: 1 });
});

afterAll(async () => {
  client.destroy();
  await new Promise((resolve) => server.close(resolve));
});

async function onDynalite(TableName = `table-${tables++}`) {
  const command = new CreateTableCommand({
    TableName,
    BillingMode: 'PAY_PER_REQUEST',
    AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({ AttributeName, AttributeType: 'S' })),
    KeySchema: [
      { AttributeName: 'pk', KeyType: 'HASH' },
      { AttributeName: 'sk', KeyType: 'RANGE' },
    ],
  });
  await vi.waitFor(() => client.send(command), PATIENCE);
  const store = new DynamoStore(client, TableName, systemClock, PATIENCE);
  await vi.waitFor(() => store.list('any'), PATIENCE);
  return store;
}

async function onTheSimulatedTable() {
  const table = new TableModel();
  const send = async (command) => table.call(command.constructor.name.replace(/Command$/, ''), command.input);
  return new DynamoStore({ send }, 'table', systemClock, PATIENCE);
}

const item = (sort, writeId, body = '{}') => ({ partition: 'p', sort, writeId, format: 1, body });
const key = { partition: 'p', sort: 'a' };

describe.each([
  ['dynalite', onDynalite],
  ['the simulated table', onTheSimulatedTable],
])('the store on %s', (_, open) => {
  test('gives back what was written', async () => {
    const store = await open();
    const written = { ...item('a', 'w1', '{"text":"é \\" 🙂"}'), expiresAt: 1_900_000_000 };
    expect(await store.get(key)).toBeUndefined();
    expect(await store.put(written, undefined)).toBe('written');
    expect(await store.get(key)).toStrictEqual(written);
  });

  test('lists apart the items that are in no directory', async () => {
    const store = await open();
    await store.put({ ...item('a', 'w1'), directory: 'somewhere' }, undefined);
    await store.put(item('b', 'w2'), undefined);
    expect(await store.unlisted('p')).toStrictEqual([item('b', 'w2')]);
  });

  test('writes only over the version that was expected', async () => {
    const store = await open();
    expect(await store.put(item('a', 'w1'), 'w0')).toBe('conflict');
    await store.put(item('a', 'w1'), undefined);
    expect(await store.put(item('a', 'w2'), undefined)).toBe('conflict');
    expect(await store.put(item('a', 'w2'), 'w0')).toBe('conflict');
    expect(await store.put(item('a', 'w2'), 'w1')).toBe('written');
    expect(await store.get(key)).toStrictEqual(item('a', 'w2'));
  });

  test('lets one of many racing writers win', async () => {
    const store = await open();
    const results = await Promise.all(['1', '2', '3', '4'].map((id) => store.put(item('a', id), undefined)));
    expect(results.toSorted()).toEqual(['conflict', 'conflict', 'conflict', 'written']);
  });

  test('deletes only the version that was expected', async () => {
    const store = await open();
    await store.put(item('a', 'w1'), undefined);
    expect(await store.delete(key, 'w0')).toBe('conflict');
    expect(await store.delete(key, 'w1')).toBe('written');
    expect(await store.delete(key, 'w1')).toBe('conflict');
  });

  test('lists a partition of several pages, in order or newest first', async () => {
    const store = await open();
    const sorts = Array.from({ length: 30 }, (_, index) => String(100 + index));
    for (const sort of sorts.toReversed()) await store.put(item(sort, 'w', 'x'.repeat(50_000)), undefined);
    await store.put({ ...item('0', 'w'), partition: 'other' }, undefined);
    const listed = async (newest?) => (await store.list('p', newest)).map(({ sort }) => sort);
    expect(await listed()).toEqual(sorts);
    expect(await listed(28)).toEqual(sorts.toReversed().slice(0, 28));
    expect(await listed(99)).toEqual(sorts.toReversed());
  });

  test('rejects an item that is too large', async () => {
    const store = await open();
    const write = store.put(item('a', 'w', 'x'.repeat(500_000)), undefined);
    await expect(write).rejects.toThrow(/Item size/);
  });
});

test('a table that is made again has a new identity', async () => {
  const store = await onDynalite('again');
  const first = await store.identity();
  expect(await store.identity()).toBe(first);
  await client.send(new DeleteTableCommand({ TableName: 'again' }));
  await onDynalite('again');
  expect(await store.identity()).not.toBe(first);
});

test("a stranger's item is an error, and is not taken for a missing one", async () => {
  const store = await onDynalite('shared');
  await client.send(new PutItemCommand({ TableName: 'shared', Item: { pk: { S: 'p' }, sk: { S: 'a' } } }));
  await expect(store.get(key)).rejects.toThrow('p/a was not written by Understudy');
});
