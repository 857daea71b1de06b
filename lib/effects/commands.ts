import { CloudError } from '../base/errors.ts';
import { MINUTE, SECOND } from '../base/time.ts';
import { quoted } from '../base/words.ts';
import { DELIVERY_MS, type EffectOf, type Findings, KILL_MS } from '../failover/state/effects.ts';
import { hasRoles, managesReplication } from '../failover/state/settings.ts';
import type { NodeRef } from '../failover/state/state.ts';
import { rangesInWords } from '../guard/checks.ts';
import { isUnitSpared } from '../guard/notes.ts';
import type { GuardAction, GuardOutcome, GuardReply, NodeCommand } from '../guard/protocol.ts';
import type { Reading } from '../health/reading.ts';
import { isClosed, type NodeReading } from '../health/set-reading.ts';
import { isCold } from '../health/settings.ts';
import type { ProbeSpec } from '../kinds/probes/index.ts';
import { guestAddresses } from '../kinds/resources/index.ts';
import { describeService } from '../kinds/services/index.ts';
import { servicePorts } from '../spec/deployment.ts';
import { type Job, pollUntil } from './job.ts';
import { probeNode } from './probe-node.ts';

/** How long a service may take to show that it has stepped down, once its command has returned. */
const CHECK_MS = SECOND;

type Target = NodeRef &
  Partial<
    Pick<
      NodeCommand,
      'epoch' | 'boot' | 'activeIp' | 'seat' | 'victim' | 'members' | 'order' | 'position' | 'urgency'
    >
  >;

const COMPLAINTS: Partial<Record<GuardOutcome, string>> = {
  failed: 'it exited with an error',
  busy: 'an earlier command is still running',
  stale: 'the guard has obeyed a later command',
  expired: "the command arrived after its deadline, or the node's clock is wrong",
  'started-again': 'the service has started again, and its role has yet to be read',
  rebooted: 'the node has rebooted',
};

function send(
  { ports, group, abandoned }: Job,
  target: Target,
  action: GuardAction,
  timeoutMs: number,
): Promise<GuardReply> {
  const { document } = group;
  if (document === undefined) throw new CloudError('rejected', 'the group has no SSM document');
  const peers = Object.entries(group.hosts).map(([name, { privateIp }]) => [name, privateIp] as const);
  const command = {
    ...target,
    epoch: target.epoch ?? 0,
    document,
    group: group.name,
    action,
    timeoutMs,
    peers: managesReplication(group.spec) ? Object.fromEntries(peers) : undefined,
    ports: servicePorts(group.spec),
    addresses: hasRoles(group.spec) ? guestAddresses(group.spec.addresses) : [],
    interfaces: group.interfaces && Object.values(group.interfaces),
  };
  return ports.commands.run(command, timeoutMs + (action === 'fence' ? KILL_MS : 0) + DELIVERY_MS, abandoned);
}

export function inspect(job: Job, target: Target): Promise<GuardReply> {
  const { spec, watcherRanges } = job.group;
  const members = watcherRanges && rangesInWords(watcherRanges);
  return send(job, { ...target, members }, 'inspect', describeService(spec).inspectMs);
}

/** Asks only whether the node is there: a timeout of one second tells the guard to skip its checks. */
export function callRoll(job: Job, target: NodeRef): Promise<GuardReply> {
  return send(job, { ...target, urgency: 'awaited' }, 'inspect', SECOND);
}

export async function runCommand(
  job: Job,
  target: Target,
  action: GuardAction,
  timeoutMs: number,
): Promise<Findings> {
  const reply = await send(job, target, action, timeoutMs);
  const complaint = COMPLAINTS[reply.outcome];
  if (complaint === undefined) return { reply };
  // The reply names the new boot, so a kill that is still wanted is simply sent again.
  const missedItsBoot = reply.outcome === 'rebooted' && (action === 'fence' || action === 'kill');
  return {
    reply,
    problem: {
      kind: reply.outcome === 'busy' || missedItsBoot ? 'pending' : 'failed',
      message: quoted(reply.detail ?? complaint),
    },
  };
}

/** Pairing waits for a checkpoint, which may be long. A later order does not wait for it. */
export function replicate(job: Job, { order, serial, ...target }: EffectOf<'replicate'>): Promise<Findings> {
  const { standby, kept } = order.is === 'paired' ? order : {};
  const told = { serial, is: order.is, standby: standby?.node, kept: kept?.node };
  return runCommand(job, { ...target, order: told }, 'replicate', 10 * MINUTE);
}

/** The `demote` fence: steps the service down, or else kills it, and probes to confirm. No `problem` means proof. */
export async function demote(job: Job, effect: EffectOf<'demote'>): Promise<Findings> {
  const findings = await stepDownOrKill(job, effect);
  const { problem, reply } = findings;
  if (problem || reply?.outcome !== 'killed' || !isUnitSpared(reply.notes)) return findings;
  // The service has died since the guard looked, and systemd must not be left to start it again.
  const again = await runCommand(job, { ...effect, boot: reply.boot }, 'kill', KILL_MS);
  return again.problem ? again : { reply: { ...reply, notes: again.reply?.notes } };
}

async function stepDownOrKill(job: Job, effect: EffectOf<'demote'>): Promise<Findings> {
  const first = await checked(
    job,
    effect,
    await runCommand(job, effect, effect.mayKill ? 'fence' : 'demote', effect.timeoutMs),
  );
  const onlySeemedTo = first.problem && first.reply?.outcome === 'done';
  if (!onlySeemedTo || !effect.mayKill) return first;
  // The step-down was delivered, so even if the kill cannot be sent, the demotion counts as tried and failed.
  const target = { ...effect, boot: first.reply?.boot };
  const killed = await runCommand(job, target, 'kill', KILL_MS).catch(() => first);
  return checked(job, effect, killed);
}

export async function checked(
  job: Job,
  { node }: NodeRef,
  findings: Findings,
  answerMs = CHECK_MS,
): Promise<Findings> {
  if (findings.problem) return findings;
  const { spec } = job.group;
  const showsInactive = (reading: Reading) => isClosed(reading) || (reading.kind === 'no' && !isCold(spec));
  // If the probe cannot reach the node, believe the command, unless the command did nothing this time.
  const isUnreachable = ({ kind, open }: NodeReading) =>
    (kind === 'silent' || kind === 'error') && !open?.length;
  const hasActed = findings.reply?.outcome !== 'nothing-to-kill' && findings.reply?.outcome !== 'done-before';
  const isClear = (reading: Reading) => showsInactive(reading) || (isUnreachable(reading) && hasActed);
  const reading = await pollUntil(
    job,
    CHECK_MS,
    () => probe(job, node, spec.role ?? spec.health, answerMs),
    isClear,
  );
  if (isClear(reading)) return findings;
  return {
    ...findings,
    problem: { kind: 'failed', message: 'the command returned, but the service has not stepped down' },
  };
}

export async function recheck(job: Job, { node }: NodeRef): Promise<Findings> {
  const { ready, timeouts } = job.group.spec;
  if (!ready) return {};
  const reading = await pollUntil(
    job,
    timeouts.demote,
    () => probe(job, node, ready),
    ({ kind }) => kind === 'yes',
  );
  if (reading.kind === 'yes') return {};
  return { problem: { kind: job.abandoned() ? 'pending' : 'failed', message: 'it is not caught up' } };
}

export async function probe(
  { ports, group }: Job,
  node: string,
  spec: ProbeSpec,
  answerMs = CHECK_MS,
): Promise<Reading> {
  const host = group.hosts[node];
  if (!host) return { kind: 'error', detail: `${node} has left the spec` };
  return probeNode(ports.prober, host.privateIp, spec, { connectMs: 300, answerMs });
}
