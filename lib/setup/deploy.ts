import { SECOND, sleep } from '../base/time.ts';
import { submit } from '../failover/requests/submit.ts';
import { usesLease } from '../failover/state/lease.ts';
import { dependsOnUnderstudy } from '../failover/state/replication.ts';
import { custodyOf, distrust } from '../failover/state/state.ts';
import { type Deployment, groupOf } from '../spec/deployment.ts';
import { awaitAgents } from '../store/claims.ts';
import { hint } from '../store/hints.ts';
import { writeSpec } from '../store/specs.ts';
import { keys, type Table } from '../store/table.ts';
import { leftovers, objectionToDeploy } from './lifecycle.ts';
import { awaitWatchers, bindSharers, freeSharers } from './reshard.ts';

const REMOVAL = 'the removal of the group';
const TAKEOVER_GRACE_MS = 30 * SECOND;

/** Writes a group's spec and keeps its state. Throws, with the steps to take, if the change is unsafe. */
export async function deployGroup(table: Table, name: string, deployment: Deployment): Promise<void> {
  const previous = await table.read<Deployment>(keys.spec(name));
  // An earlier attempt may have written the spec, and then failed.
  if (previous?.body === JSON.stringify(deployment)) return announce(table, name, deployment);

  if (previous) {
    await awaitWatchers(table, name, previous.value.shard ?? 0, deployment.shard ?? 0);
    const { value: state } = await table.readState(name);
    const objection = objectionToDeploy(groupOf(name, deployment, ''), previous.value.hosts, state);
    if (objection) throw new Error(objection);
  } else {
    // The group has no spec, so any stored state is left over from an earlier group of the same name.
    await table.updateState(name, (state) => {
      distrust(state);
      if (state.operator.released) state.operator = { drained: {}, answers: [] };
    });
  }
  const placing = (one?: Deployment) => JSON.stringify([one?.shard, one?.hosts]);
  if (placing(deployment) !== placing(previous?.value)) await bindSharers(table, name, deployment);
  if (!(await writeSpec(table, name, deployment, previous?.writeId)))
    throw new Error(`Another deploy has just changed group ${name}; deploy again.`);
  await announce(table, name, deployment);
}

/** Tells the watchers and the agents. Without `lease`, waits for the agents, whose permissions may be removed next. */
async function announce(table: Table, name: string, deployment: Deployment): Promise<void> {
  const leased = usesLease(groupOf(name, deployment, '').spec) || undefined;
  await table.updateState(name, (state) => void (state.leased = leased));
  await tellWatchers(table, name, deployment);
  if (!leased) await awaitAgents(table, name, deployment.hosts);
}

/** Hints both the shard that the spec names and the shard that has custody, since they may differ. */
async function tellWatchers(table: Table, name: string, deployment?: Deployment): Promise<void> {
  await freeSharers(table, name, deployment);
  const { value: state } = await table.readState(name);
  const named = deployment && (deployment.shard ?? 0);
  const holding = state.lock || !deployment ? custodyOf(state).shard : undefined;
  for (const shard of new Set([named, holding])) if (shard !== undefined) await hint(table, shard, [name]);
}

/** Stops watching a group and leaves its nodes as they are. Returns sentences on what is left behind. */
export async function retireGroup(table: Table, name: string): Promise<string[]> {
  const stored = await table.read<Deployment>(keys.spec(name));
  if (stored?.writeId === undefined) {
    // An earlier attempt may have deleted the spec, and then failed to hint or to return.
    const { value: state } = await table.readState(name);
    await tellWatchers(table, name);
    return state.operator.released ? leftovers(state) : [];
  }

  const deadline = table.clock.now() + TAKEOVER_GRACE_MS;
  await askForRelease(table, name, stored.value);
  let notes: string[] | undefined;
  for (;;) {
    notes = await table.updateState(name, (state) => {
      const isBusy = state.breadcrumb.takeover !== undefined || state.operator.request?.by === REMOVAL;
      if (isBusy && table.clock.now() < deadline) return undefined;
      state.operator.released = true;
      return leftovers(state);
    });
    if (notes) break;
    await sleep(table.clock, SECOND / 2);
  }
  await awaitAgents(table, name, stored.value.hosts);
  if ((await table.store.delete(stored.key, stored.writeId)) === 'conflict') return retireGroup(table, name);
  await tellWatchers(table, name);
  return notes;
}

/** An active whose replication Understudy manages would otherwise wait for its standby for ever, and restart as one. */
async function askForRelease(table: Table, name: string, deployment: Deployment): Promise<void> {
  const wallTime = table.clock.wallTime();
  const isAsked = await table.updateState(name, (state) => {
    const { replication, fences } = state.breadcrumb;
    // A release would also bring fenced nodes back, which nobody has asked for.
    if (!dependsOnUnderstudy(replication) || Object.keys(fences).length > 0) return false;
    submit(
      state,
      { id: `removal-${Math.round(wallTime)}`, by: REMOVAL, operation: { verb: 'release' } },
      wallTime,
    );
    return true;
  });
  if (isAsked) await tellWatchers(table, name, deployment);
}
