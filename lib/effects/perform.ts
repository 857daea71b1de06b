import { hasStartedSince, type InstanceFacts, type Notice, type Placement } from '../base/cloud.ts';
import { CloudError } from '../base/errors.ts';
import { SECOND, sleep } from '../base/time.ts';
import type { Effect, EffectOf, Findings } from '../failover/state/effects.ts';
import { isInAnothersQuarantine, isQuarantined } from '../failover/state/inspection.ts';
import { electsItself } from '../failover/state/settings.ts';
import { portsOf } from '../kinds/probes/index.ts';
import { hasDocument } from '../spec/group.ts';
import { callRoll, demote, inspect, recheck, replicate, runCommand } from './commands.ts';
import { demoteDaemon, promoteDirectly, seatOf } from './daemons.ts';
import { fencePeer } from './fence-command.ts';
import { tellFollowers } from './followers.ts';
import { runHook } from './hooks.ts';
import { type Job, pollUntil, problemIn } from './job.ts';
import { describeNode, ownInterfaces } from './own-interfaces.ts';
import { startSet } from './start-set.ts';
import { changeVolume, describeVolume, rehearseVolume } from './volumes.ts';

const READ_BACK_MS = 5 * SECOND;
/** How long one step of a move is watched before the kernel decides afresh. */
const STEP_MS = 2 * SECOND;

/** Carries out one effect and says what it found. Decides nothing, and never rejects. */
export async function perform(job: Job, effect: Effect): Promise<Findings> {
  try {
    return await dispatch(job, effect);
  } catch (error) {
    return { problem: problemIn(error) };
  }
}

async function dispatch(job: Job, effect: Effect): Promise<Findings> {
  const { instances } = job.ports;
  const { spec } = job.group;
  const { control, latePromotion } = spec.traits;
  switch (effect.kind) {
    case 'inspect':
      return inspectNode(job, effect);
    case 'roll-call':
      return { reply: await callRoll(job, effect) };
    case 'interruption':
      return lookForNotice(job, effect, instances.interruption(effect.spotRequestId));
    case 'maintenance':
      return lookForNotice(job, effect, instances.maintenance(effect.instanceId));
    case 'demote':
      return latePromotion === 'obeyed' || electsItself(spec)
        ? demoteDaemon(job, effect)
        : demote(job, effect);
    case 'fence-peer':
      return fencePeer(job, effect);
    case 'restart':
    case 'restart-standby':
      return runCommand(job, effect, effect.kind, effect.timeoutMs);
    case 'repoint':
      return runCommand(job, effect, 'repoint', spec.timeouts.promote);
    case 'replicate':
      return replicate(job, effect);
    case 'promote':
      if (control === 'direct') return promoteDirectly(job, effect);
      if (spec.health.set) return startSet(job, effect, spec.health.set);
      return runCommand(job, effect, 'promote', effect.timeoutMs);
    case 'revive':
    case 'unseat':
      return runCommand(job, effect, effect.kind, spec.timeouts.start);
    case 'rejoin': {
      // A command probe has no port, so the other probe's stands in for it.
      const probes = effect.ifClosed ? [spec[effect.ifClosed], spec.health, spec.role] : [];
      const members = probes
        .flatMap((probe) => (probe ? portsOf(probe) : []))
        .slice(0, 1)
        .map(String);
      return runCommand(job, { ...effect, members }, 'rejoin', spec.timeouts.rejoin);
    }
    case 'follow':
      return tellFollowers(job, effect);
    case 'hook':
      return runHook(job, effect);
    case 'recheck':
      return recheck(job, effect);
    case 'describe':
    case 'describe-sleeper':
      return { facts: await describeNode(job, effect.instanceId) };
    case 'await-stop':
      return awaitFacts(job, effect, 'stopped', ({ state }) => state === 'stopped');
    case 'await-start':
      return awaitFacts(job, effect, 'started', (facts) => hasStartedSince(facts, effect.lastStart));
    case 'await-termination':
      return awaitFacts(job, effect, 'terminated', () => false);
    case 'verify':
      return awaitFacts(job, effect, 'running and out of quarantine', (facts) => isBack(job, facts));
    case 'isolate':
      return isolate(job, effect);
    case 'restore':
      return restore(job, effect);
    case 'stop':
      return { state: await instances.stop(effect.instanceId) };
    case 'start':
    case 'wake':
      await instances.start(effect.instanceId);
      return {};
    case 'shut-down':
      await instances.shutDown(effect.instanceId);
      return {};
    case 'describe-volume':
      return describeVolume(job, effect);
    case 'rehearse-volume':
      return rehearseVolume(job, effect);
    case 'attach':
    case 'detach':
    case 'fail-over-volume':
      return changeVolume(job, effect);
    case 'locate':
    case 'move':
      return locateOrMove(job, effect);
  }
}

async function inspectNode(job: Job, effect: EffectOf<'inspect'>): Promise<Findings> {
  const seat = seatOf(job, effect);
  const [described, inspected] = await Promise.allSettled([
    describeNode(job, effect.instanceId),
    hasDocument(job.group.spec)
      ? inspect(job, { ...effect, epoch: effect.active?.epoch, activeIp: effect.active?.ip })
      : undefined,
  ]);
  if (described.status === 'rejected')
    job.ports.telemetry.trouble(`Cannot describe ${effect.instanceId}`, described.reason);
  return {
    seat: await seat,
    facts: described.status === 'fulfilled' ? described.value : undefined,
    ...(inspected.status === 'fulfilled'
      ? { reply: inspected.value }
      : { problem: problemIn(inspected.reason) }),
  };
}

/** Never returns a `problem`: a failed lookup is simply repeated later, and is no reason to give up the lock. */
async function lookForNotice(
  { ports }: Job,
  { instanceId }: { instanceId: string },
  look: Promise<Notice | undefined>,
): Promise<Findings> {
  try {
    return { notice: (await look) ?? null };
  } catch (error) {
    ports.telemetry.trouble(`Cannot look for notices about ${instanceId}`, error);
    return {};
  }
}

async function awaitFacts(
  job: Job,
  { instanceId }: { instanceId: string },
  wanted: string,
  isWanted: (facts: InstanceFacts) => boolean,
): Promise<Findings> {
  const isFinal = (facts: InstanceFacts) => facts.state === 'terminated' || isWanted(facts);
  const facts = await pollUntil(job, READ_BACK_MS, () => describeNode(job, instanceId), isFinal);
  return {
    facts,
    problem: isFinal(facts) ? undefined : { kind: 'pending', message: `it is not yet ${wanted}` },
  };
}

function isBack({ group }: Job, facts: InstanceFacts): boolean {
  return facts.state === 'running' && !isQuarantined(group, facts);
}

/** Refuses if another controller has the instance in quarantine, since only that controller may release it. */
async function restore(job: Job, effect: EffectOf<'isolate' | 'restore'>): Promise<Findings> {
  const objection = await describeNode(job, effect.instanceId).then(
    (facts) => isInAnothersQuarantine(job.group, facts) && 'another controller has it in quarantine',
    (error: unknown) => problemIn(error).message,
  );
  return objection ? { problem: { kind: 'rejected', message: objection } } : setGroups(job, effect);
}

/** Waits for every call, and lets an unknown outcome outrank any other. */
async function setGroups(job: Job, { groups }: EffectOf<'isolate' | 'restore'>): Promise<Findings> {
  // The fence may be older than the deploy that made one of these a moving interface.
  const calls = Object.entries(ownInterfaces(job, groups)).map(([interfaceId, ids]) =>
    job.ports.instances.setGroups(interfaceId, ids),
  );
  const problems = (await Promise.allSettled(calls)).flatMap((call) =>
    call.status === 'rejected' ? problemIn(call.reason) : [],
  );
  return { problem: problems.find(({ kind }) => kind === 'unknown') ?? problems[0] };
}

async function isolate(job: Job, effect: EffectOf<'isolate' | 'restore'>): Promise<Findings> {
  const { spec, quarantineGroupId } = job.group;
  const sent = await setGroups(job, effect);
  if (sent.problem) return sent;

  const isIsolated = ({ groups }: InstanceFacts) =>
    Object.values(groups).every((ids) => ids.length === 1 && ids[0] === quarantineGroupId);
  // The changes were acknowledged, so a failure to read them back leaves nothing in doubt.
  const seen = await awaitFacts(job, effect, 'in quarantine', isIsolated).catch(
    (error: unknown): Findings => ({ problem: { ...problemIn(error), kind: 'unavailable' } }),
  );
  if (!seen.problem && spec.fencing.require === 'isolated')
    await sleep(job.ports.clock, spec.fencing.isolationDelay);
  return seen;
}

async function locateOrMove(job: Job, effect: EffectOf<'locate' | 'move'>): Promise<Findings> {
  const { addresses } = job.ports;
  const { spec, hosts } = job.group;
  const address = spec.addresses[effect.resource];
  if (!address) throw new CloudError('rejected', 'the address has left the spec');
  const locate = () => addresses.locate(address, hosts);
  if (effect.kind === 'locate') return { placement: await locate() };

  const host = hosts[effect.node];
  if (!host) throw new CloudError('rejected', `${effect.node} has left the spec`);
  const unfinished = await addresses.move(address, effect.seen, host);
  const { isDoomed, token: spent } = effect.seen;
  if (unfinished) {
    const hasGoneOn = ({ node, token }: Placement) => token !== spent || (node === effect.node && !isDoomed);
    // The step was taken, so a failed lookup must not pass for a move that was turned away.
    const placement = await pollUntil(job, STEP_MS, locate, hasGoneOn).catch(() => undefined);
    const problem = { kind: 'pending', message: unfinished.awaits } as const;
    return { placement, problem: placement && hasGoneOn(placement) ? undefined : problem };
  }
  const hasArrived = ({ node, token }: Placement) => node === effect.node && !(isDoomed && token === spent);
  const placement = await pollUntil(job, READ_BACK_MS, locate, hasArrived);
  return {
    placement,
    problem: hasArrived(placement)
      ? undefined
      : { kind: 'pending', message: 'it has not been seen to arrive' },
  };
}
