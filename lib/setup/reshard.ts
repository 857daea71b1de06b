/** Keeps a group watched, and in step with groups that share its instances, while it moves to another shard. */
import { MINUTE, SECOND, sleep } from '../base/time.ts';
import { type Deployment, shareAnInstance } from '../spec/deployment.ts';
import { hint } from '../store/hints.ts';
import { readSessions } from '../store/roster.ts';
import { keys, type Table } from '../store/table.ts';

/** A new schedule may first fire two minutes after it is made. */
const FIRST_START_MS = 2.5 * MINUTE;

/** Waits until the new shard has a live watcher, unless the old one has none either. */
export async function awaitWatchers(table: Table, group: string, from: number, to: number): Promise<void> {
  const isWatched = async (shard: number) =>
    (await readSessions(table, shard)).sessions.some(({ live }) => live);
  const deadline = table.clock.now() + FIRST_START_MS;
  while (from !== to && !(await isWatched(to)) && (await isWatched(from))) {
    if (table.clock.now() > deadline) {
      throw new Error(
        `Group ${group} stays with the watchers of shard ${from}, since those of shard ${to} have not started; ` +
          'see their logs, and deploy again.',
      );
    }
    await sleep(table.clock, SECOND);
  }
}

/** Before a spec is written: links its group with each group in another shard that shares an instance with it. */
export async function bindSharers(table: Table, group: string, deployment: Deployment): Promise<void> {
  for (const { key, value: other } of await table.listDeployments()) {
    const isApart = (other.shard ?? 0) !== (deployment.shard ?? 0);
    if (key.sort === group || !isApart || !shareAnInstance(deployment, other)) continue;
    await setSharer(table, key.sort, group, true);
    await setSharer(table, group, key.sort, true);
  }
}

/** After a spec is written or deleted: unlinks its group from groups that no longer share an instance with it. */
export async function freeSharers(table: Table, group: string, deployment?: Deployment): Promise<void> {
  for (const sharer of (await table.readState(group)).value.sharers ?? []) {
    const other = (await table.read<Deployment>(keys.spec(sharer)))?.value;
    if (deployment && other && shareAnInstance(deployment, other)) continue;
    await setSharer(table, sharer, group, false);
    await setSharer(table, group, sharer, false);
    if (other) await hint(table, other.shard ?? 0, [sharer]);
  }
}

function setSharer(table: Table, group: string, sharer: string, isBound: boolean): Promise<void> {
  return table.updateState(group, (state) => {
    const others = state.sharers?.filter((name) => name !== sharer) ?? [];
    const sharers = isBound ? [...others, sharer].sort() : others;
    state.sharers = sharers.length > 0 ? sharers : undefined;
  });
}
