import type { Status } from '../core/admin-api.ts';
import { type Deployment, shareAnInstance } from '../core/deployment.ts';
import { groupOf } from '../core/lifecycle.ts';
import { neighboursOn } from '../core/neighbours.ts';
import { verdicts } from '../health/report.ts';
import { custodyOf } from '../core/state.ts';
import { groupStatus } from '../core/status.ts';
import { SECOND } from '../core/time.ts';
import type { Situation } from '../core/view.ts';
import { LEASE_MS, Roster } from '../election/roster.ts';
import { readSpecs } from '../election/specs.ts';
import { keys, sessionsOf, type Stored, type Table } from '../election/table.ts';
import type { Reports } from './driver.ts';

const STALE_AFTER_MS = 5 * SECOND;

export async function readStatus(table: Table, only?: string): Promise<Status> {
  const shards = await readShards(table, only, async ({ sessions, situations }) => ({
    stale: !sessions.some(({ live }) => live),
    watchers: sessions.map(({ name, live, wallTime: seenAt }) => [name, { live, seenAt }] as const),
    groups: situations.map((situation) => [situation.group.name, groupStatus(situation)] as const),
  }));
  return {
    at: table.clock.wallTime(),
    stale: shards.some(({ stale }) => stale),
    watchers: Object.fromEntries(shards.flatMap(({ watchers }) => watchers)),
    groups: byName(shards.flatMap(({ groups }) => groups)),
  };
}

export function byName<Value>(entries: (readonly [string, Value])[]): Record<string, Value> {
  return Object.fromEntries(entries.sort(([one], [other]) => (one < other ? -1 : 1)));
}

/** A single read cannot see a counter move, so liveness here goes by stored times. It is for display only. */
export async function readSessions(table: Table, shard: number) {
  const roster = new Roster<Reports>(table, sessionsOf(shard));
  await roster.read(false);
  const now = roster.now();
  const wallTime = table.clock.wallTime();
  const sessions = [...roster.sessions].map(([name, { stored }]) => {
    const live = wallTime - stored.value.wallTime < STALE_AFTER_MS && now - stored.value.clock < LEASE_MS;
    return { name, live, ...stored.value };
  });
  return { now, wallTime, sessions };
}

type ShardReading = Awaited<ReturnType<typeof readShard>>;

/** Sums up each shard that has a group asked for. One follows another, so that no call waits for a thousand. */
export async function readShards<Summary>(
  table: Table,
  only: string | undefined,
  sumUp: (shard: ShardReading) => Promise<Summary>,
): Promise<Summary[]> {
  const specs = only === undefined ? await table.listDeployments() : await specsAround(table, only);
  const asked = specs.filter(({ key }) => only === undefined || key.sort === only);
  const summaries: Summary[] = [];
  for (const shard of shardsOf(asked)) {
    const own = specs.filter(({ value }) => (value.shard ?? 0) === shard);
    summaries.push(await sumUp(await readShard(table, shard, own, only)));
  }
  return summaries;
}

/** Shard 0 has watchers even with no group. */
export function shardsOf(specs: Stored<Deployment>[]): number[] {
  const shards = new Set(specs.map(({ value }) => value.shard ?? 0));
  return shards.size === 0 ? [0] : [...shards].sort((one, other) => one - other);
}

/** A group's spec, and those of the groups that share an instance with it. */
async function specsAround(table: Table, group: string): Promise<Stored<Deployment>[]> {
  const own = await table.read<Deployment>(keys.spec(group));
  if (!own) return [];
  const others = (await readSpecs(table, own.value.shard ?? 0, [])).filter(({ key }) => key.sort !== group);
  return [own, ...others.filter(({ value }) => shareAnInstance(own.value, value))];
}

async function readShard(table: Table, shard: number, specs: Stored<Deployment>[], only: string | undefined) {
  const { now, wallTime, sessions } = await readSessions(table, shard);
  const byInstance = new Map<string, Situation[]>();
  const situations = await Promise.all(
    specs.map(async ({ key, value, writeId = '' }) => {
      const group = groupOf(key.sort, value, writeId);
      const { value: state } = await table.readState(group.name);
      const custody = custodyOf(state);
      const shardNow = custody.shard === shard ? now : (await readSessions(table, custody.shard)).now;
      const voices = sessions.filter(({ live }) => live).map(({ payload }) => payload[group.name] ?? 'quiet');
      const situation: Situation = {
        group,
        state,
        nodes: verdicts(group, state, voices),
        now: shardNow + custody.clockOffset,
        wallTime,
        neighbours: (id) =>
          neighboursOn(id, byInstance.get(id)?.filter((other) => other.group !== group) ?? []),
      };
      const awaited = state.sharers?.find((name) => !specs.some((spec) => spec.key.sort === name));
      if (awaited !== undefined)
        state.reason = `Nothing is decided until a deploy has put group ${awaited}, which shares an instance, into the same shard.`;
      for (const { instanceId } of Object.values(group.hosts))
        byInstance.set(instanceId, [...(byInstance.get(instanceId) ?? []), situation]);
      return situation;
    }),
  );
  return {
    sessions,
    situations: situations.filter(({ group }) => only === undefined || group.name === only),
  };
}
