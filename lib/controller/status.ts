import type { Status } from '../core/admin-api.ts';
import { groupOf } from '../core/lifecycle.ts';
import { neighboursOn } from '../core/neighbours.ts';
import { verdicts } from '../core/report.ts';
import { groupStatus } from '../core/status.ts';
import { SECOND } from '../core/time.ts';
import type { Situation } from '../core/view.ts';
import { LEASE_MS, Roster } from '../election/roster.ts';
import type { Table } from '../election/table.ts';
import type { Reports } from './driver.ts';

const STALE_AFTER_MS = 5 * SECOND;

export async function readStatus(table: Table, only?: string): Promise<Status> {
  const { at, sessions, situations } = await readSituations(table, only);
  return {
    at,
    stale: !sessions.some(({ live }) => live),
    watchers: Object.fromEntries(
      sessions.map(({ name, live, wallTime: seenAt }) => [name, { live, seenAt }]),
    ),
    groups: Object.fromEntries(situations.map((situation) => [situation.group.name, groupStatus(situation)])),
  };
}

/** A single read cannot see a counter move, so liveness here goes by stored times. It is for display only. */
export async function readSituations(table: Table, only?: string) {
  const roster = new Roster<Reports>(table);
  const [deployments] = await Promise.all([table.listDeployments(), roster.read(false)]);
  const now = roster.now();
  const wallTime = table.clock.wallTime();
  const sessions = [...roster.sessions].map(([name, { stored }]) => {
    const live = wallTime - stored.value.wallTime < STALE_AFTER_MS && now - stored.value.clock < LEASE_MS;
    return { name, live, ...stored.value };
  });

  const instancesOf = ({ value }: (typeof deployments)[number]) =>
    Object.values(value.hosts).map((host) => host.instanceId);
  const wanted = new Set(
    deployments.filter(({ key }) => only === undefined || key.sort === only).flatMap(instancesOf),
  );
  const byInstance = new Map<string, Situation[]>();
  const situations = await Promise.all(
    deployments
      .filter((deployment) => instancesOf(deployment).some((id) => wanted.has(id)))
      .map(async (deployment) => {
        const group = groupOf(deployment.key.sort, deployment.value, deployment.writeId ?? '');
        const { value: state } = await table.readState(group.name);
        const voices = sessions
          .filter(({ live }) => live)
          .map(({ payload }) => payload[group.name] ?? 'quiet');
        const neighbours = (id: string) =>
          neighboursOn(id, byInstance.get(id)?.filter((other) => other.group !== group) ?? []);
        const situation: Situation = {
          group,
          state,
          nodes: verdicts(group, state, voices),
          now,
          wallTime,
          neighbours,
        };
        for (const id of instancesOf(deployment))
          byInstance.set(id, [...(byInstance.get(id) ?? []), situation]);
        return situation;
      }),
  );

  const asked = situations.filter(({ group }) => only === undefined || group.name === only);
  return { at: wallTime, sessions, situations: asked };
}
