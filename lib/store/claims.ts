/** Reads the claims: the items in which the nodes' lease agents record the leases that they hold. */
import type { Host } from '../base/cloud.ts';
import { MINUTE, SECOND, sleep } from '../base/time.ts';
import { type Claim, claimSchema, usesLease } from '../failover/state/lease.ts';
import type { Group } from '../spec/deployment.ts';
import { keys, type Table } from './table.ts';

/** The agents' claims, by node, and when they were read. */
export interface Leases {
  claims: Record<string, Claim | undefined>;
  wallTime: number;
}

const POLL_MS = 200;
/** A live agent would have written again within this time after its lease ended. */
const SILENCE_MS = 2 * SECOND;

/** An item that is not a valid claim is treated as missing. */
export async function readClaim(table: Table, group: string, instanceId: string) {
  const stored = await table.read(keys.claim(group, instanceId));
  return { claim: claimSchema.safeParse(stored?.value).data, writeId: stored?.writeId };
}

export async function readLeases(table: Table, { name, spec, hosts }: Group): Promise<Leases> {
  const claims: Leases['claims'] = {};
  for (const [node, { instanceId }] of usesLease(spec) ? Object.entries(hosts) : [])
    claims[node] = (await readClaim(table, name, instanceId)).claim;
  return { claims, wallTime: table.clock.wallTime() };
}

/** After a group's state has told its agents to give up their leases, waits until no agent needs the table. */
export async function awaitAgents(table: Table, group: string, hosts: Record<string, Host>): Promise<void> {
  const { clock } = table;
  const deadline = clock.now() + MINUTE;
  async function awaitOne({ instanceId }: Host): Promise<void> {
    for (let last; clock.now() < deadline; await sleep(clock, POLL_MS)) {
      const { claim, writeId } = await readClaim(table, group, instanceId);
      if (!last || last.writeId !== writeId) last = { writeId, seenAt: clock.now() };
      if (!claim?.isEngaged || clock.now() > last.seenAt + claim.leaseMs + SILENCE_MS) return;
    }
    throw new Error(
      `The agent on ${instanceId} has not let go of group ${group}'s lease; stop it there with ` +
        '`systemctl stop understudy-agent`, and deploy again.',
    );
  }
  await Promise.all(Object.values(hosts).map(awaitOne));
}
