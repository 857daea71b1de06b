/** The program that client.ts runs on a network host. It takes an order as JSON, and prints lines of JSON. */
import { writeSync } from 'node:fs';
import { toRanges } from './audit.ts';
import type { Database, Endpoint } from './drivers.ts';
import type { Target } from './primary.ts';
import { keepWriting, readNumbers } from './writer.ts';

export type Order = { write: Target[] } | { database: Database; read: Endpoint[] };

const order = JSON.parse(process.argv[2] ?? '') as Order;
const print = (value: unknown) => void writeSync(1, `${JSON.stringify(value)}\n`);

if ('write' in order) {
  await Promise.all(order.write.map((target) => keepWriting(target, print, new AbortController().signal)));
} else {
  const held = await Promise.all(order.read.map((endpoint) => readNumbers(order.database, endpoint)));
  print(held.map(toRanges));
}
