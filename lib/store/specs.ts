/**
 * The spec items. Each shard but shard 0 lists its specs in a directory of its own, and shard 0's are in none. So a
 * watcher never reads another shard's specs.
 */
import type { Deployment } from '../spec/deployment.ts';
import { decode, keys, SPECS, type Stored, type Table } from './table.ts';

const directoryOf = (shard: number) => `shard#${shard}`;

/** Returns false if someone else has written it since. */
export async function writeSpec(
  table: Table,
  group: string,
  deployment: Deployment,
  writeId: string | undefined,
): Promise<boolean> {
  const directory = deployment.shard ? directoryOf(deployment.shard) : undefined;
  return (await table.replace({ key: keys.spec(group), writeId }, deployment, directory)).written;
}

/** The specs of a shard, and of the `named` groups wherever they are. A directory may lag behind a deploy. */
export async function readSpecs(table: Table, shard: number, named: string[]): Promise<Stored<Deployment>[]> {
  const { store } = table;
  const unlisted = shard === 0 ? await store.unlisted(SPECS) : [];
  const listed = shard === 0 ? [] : await store.directory(directoryOf(shard));
  // An embedded elector can put its own items into any directory.
  const names = new Set([
    ...named,
    ...listed.flatMap(({ partition, sort }) => (partition === SPECS ? sort : [])),
  ]);
  for (const { sort } of unlisted) names.delete(sort);
  const others = await Promise.all([...names].map((name) => store.get(keys.spec(name))));
  return [...unlisted, ...others].flatMap((item) => (item ? decode<Deployment>(item) : []));
}
