import {
  type AttributeValue,
  DeleteItemCommand,
  DescribeTableCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  type QueryInput,
} from '@aws-sdk/client-dynamodb';
import { CloudError } from '../base/errors.ts';
import { type Clock, SECOND } from '../base/time.ts';
import { Caller, clientSettings } from '../sdk/call.ts';
import { hasCode } from '../sdk/errors.ts';
import { DIRECTORY_INDEX, type Item, type Key, type Store } from './store.ts';

type Attributes = Record<string, AttributeValue>;
export type TableClient = Pick<DynamoDBClient, 'send'>;

const DEADLINE = SECOND;

export function tableClient(deadlineMs = DEADLINE): DynamoDBClient {
  // An interface endpoint does not serve the per-account host names that the SDK prefers.
  return new DynamoDBClient({ ...clientSettings(deadlineMs), accountIdEndpointMode: 'disabled' });
}

export class DynamoStore implements Store {
  readonly #client: TableClient;
  readonly #table: string;
  readonly #caller: Caller;

  constructor(client: TableClient, tableName: string, clock: Clock, deadlineMs = DEADLINE) {
    this.#client = client;
    this.#table = tableName;
    this.#caller = new Caller(clock, deadlineMs);
  }

  async identity(): Promise<string> {
    const command = new DescribeTableCommand({ TableName: this.#table });
    const { Table } = await this.#caller.read('DescribeTable', (options) =>
      this.#client.send(command, options),
    );
    if (Table?.TableId === undefined) throw new CloudError('unavailable', 'DescribeTable gave no table id');
    return Table.TableId;
  }

  async get(key: Key): Promise<Item | undefined> {
    const command = new GetItemCommand({ TableName: this.#table, Key: encodeKey(key), ConsistentRead: true });
    const { Item } = await this.#caller.read('GetItem', (options) => this.#client.send(command, options));
    return Item && decode(Item);
  }

  list(partition: string, newest?: number): Promise<Item[]> {
    return this.#query(partition, newest);
  }

  unlisted(partition: string): Promise<Item[]> {
    return this.#query(partition, undefined, {
      FilterExpression: 'attribute_not_exists(#directory)',
      ExpressionAttributeNames: { '#directory': DIRECTORY_INDEX },
    });
  }

  async #query(partition: string, newest?: number, filter?: Partial<QueryInput>): Promise<Item[]> {
    const items: Item[] = [];
    let start: Attributes | undefined;
    while (items.length !== newest) {
      const command = new QueryCommand({
        TableName: this.#table,
        KeyConditionExpression: 'pk = :partition',
        ExpressionAttributeValues: { ':partition': { S: partition } },
        ConsistentRead: true,
        ScanIndexForward: newest === undefined,
        Limit: newest === undefined ? undefined : newest - items.length,
        ExclusiveStartKey: start,
        ...filter,
      });
      const page = await this.#caller.read('Query', (options) => this.#client.send(command, options));
      items.push(...(page.Items ?? []).map(decode));
      start = page.LastEvaluatedKey;
      if (!start) break;
    }
    return items;
  }

  async directory(name: string): Promise<Key[]> {
    const keys: Key[] = [];
    let start: Attributes | undefined;
    do {
      const command = new QueryCommand({
        TableName: this.#table,
        IndexName: DIRECTORY_INDEX,
        KeyConditionExpression: '#directory = :name',
        ExpressionAttributeNames: { '#directory': DIRECTORY_INDEX },
        ExpressionAttributeValues: { ':name': { S: name } },
        ExclusiveStartKey: start,
      });
      const page = await this.#caller.read('Query', (options) => this.#client.send(command, options));
      keys.push(...(page.Items ?? []).map(({ pk, sk }) => ({ partition: pk?.S ?? '', sort: sk?.S ?? '' })));
      start = page.LastEvaluatedKey;
    } while (start);
    return keys;
  }

  put(item: Item, expected: string | undefined): Promise<'written' | 'conflict'> {
    const command = new PutItemCommand({
      TableName: this.#table,
      Item: encode(item),
      ...condition(expected),
    });
    return verdict(this.#caller.change('PutItem', (options) => this.#client.send(command, options)));
  }

  delete(key: Key, expected: string): Promise<'written' | 'conflict'> {
    const command = new DeleteItemCommand({
      TableName: this.#table,
      Key: encodeKey(key),
      ...condition(expected),
    });
    return verdict(this.#caller.change('DeleteItem', (options) => this.#client.send(command, options)));
  }
}

function condition(expected: string | undefined) {
  if (expected === undefined) return { ConditionExpression: 'attribute_not_exists(pk)' };
  return {
    ConditionExpression: 'writeId = :expected',
    ExpressionAttributeValues: { ':expected': { S: expected } },
  };
}

async function verdict(write: Promise<unknown>): Promise<'written' | 'conflict'> {
  try {
    await write;
    return 'written';
  } catch (error) {
    if (hasCode(error, 'ConditionalCheckFailedException')) return 'conflict';
    throw error;
  }
}

function encodeKey({ partition, sort }: Key): Attributes {
  return { pk: { S: partition }, sk: { S: sort } };
}

function encode(item: Item): Attributes {
  const attributes = encodeKey(item);
  attributes.writeId = { S: item.writeId };
  attributes.format = { N: String(item.format) };
  attributes.body = { S: item.body };
  if (item.expiresAt !== undefined) attributes.expiresAt = { N: String(item.expiresAt) };
  if (item.directory !== undefined) attributes.directory = { S: item.directory };
  return attributes;
}

function decode({ pk, sk, writeId, format, body, expiresAt, directory }: Attributes): Item {
  if (!pk?.S || !sk?.S || !writeId?.S || !format?.N || body?.S === undefined) {
    throw new CloudError('rejected', `The table's item ${pk?.S}/${sk?.S} was not written by Understudy`);
  }
  const item: Item = {
    partition: pk.S,
    sort: sk.S,
    writeId: writeId.S,
    format: Number(format.N),
    body: body.S,
  };
  if (expiresAt?.N) item.expiresAt = Number(expiresAt.N);
  if (directory?.S) item.directory = directory.S;
  return item;
}
