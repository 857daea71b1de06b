import { DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { z } from 'zod';
import { name } from '../../base/fields.ts';
import { type Clock, type Random, SECOND, systemClock, systemRandom } from '../../base/time.ts';
import { clientSettings } from '../../sdk/call.ts';
import { DynamoStore } from '../../store/dynamodb.ts';
import type { Store } from '../../store/store.ts';
import { Table } from '../../store/table.ts';
import { type Places, placesOf } from './partitions.ts';

export interface GroupOptions {
  /** Everyone who gives the same group and table contends for the same role. */
  group: string;
  /** The name or ARN of the controller's table, or a MemoryTable. By default, $UNDERSTUDY_TABLE. */
  table?: string | Store;
  /** By default the SDK finds these itself. */
  aws?: Pick<DynamoDBClientConfig, 'region' | 'profile' | 'credentials' | 'endpoint'>;
  /** For tests in virtual time. */
  clock?: Clock;
  random?: Random;
}

/** One group's part of the table. */
export interface GroupConnection {
  group: string;
  places: Places;
  table: Table;
  clock: Clock;
  random: Random;
}

export const tableName = z
  .string({ error: 'none is named; give one, or set UNDERSTUDY_TABLE' })
  .regex(/^(arn:[\w:-]+:table\/)?[\w.-]{3,255}$/, "not a DynamoDB table's name or ARN");

export function checked<Output>(label: string, schema: z.ZodType<Output>, value: unknown): Output {
  const result = schema.safeParse(value);
  if (!result.success) throw new TypeError(`${label}: ${result.error.issues[0]?.message}`);
  return result.data;
}

export function dynamoClient(aws: GroupOptions['aws'], deadlineMs = SECOND): DynamoDBClient {
  return new DynamoDBClient({ ...aws, ...clientSettings(deadlineMs), accountIdEndpointMode: 'disabled' });
}

export function connect(options: GroupOptions, deadlineMs: number): GroupConnection {
  const { table = process.env.UNDERSTUDY_TABLE, clock = systemClock, random = systemRandom } = options;
  const group = checked('group', name, options.group);
  const store =
    typeof table === 'object'
      ? table
      : new DynamoStore(
          dynamoClient(options.aws, deadlineMs),
          checked('table', tableName, table),
          clock,
          deadlineMs,
        );
  return { group, places: placesOf(group), table: new Table(store, clock, random), clock, random };
}
