/** Promotes and demotes daemons that have a protocol of their own, or that elect themselves. */
import { LATE_CALL_MS } from '../base/cloud.ts';
import { SECOND } from '../base/time.ts';
import {
  DELIVERY_MS,
  type EffectOf,
  type Findings,
  KILL_MS,
  type Problem,
  type Ticket,
} from '../failover/state/effects.ts';
import { SKEW_MS } from '../failover/state/late-calls.ts';
import { electsItself } from '../failover/state/settings.ts';
import type { NodeRef } from '../failover/state/state.ts';
import type { Miss, Reading } from '../health/reading.ts';
import { HEALTH_WORDS, type Role } from '../health/report.ts';
import type { TransitionOutcome } from '../kinds/probes/common/kind.ts';
import { checked, probe, runCommand } from './commands.ts';
import { type Job, problemIn } from './job.ts';

const CONNECT_MS = SECOND;
export const TOO_LATE: Problem = { kind: 'pending', message: 'the call was not sent in time' };

/** Probes the daemon first, since it would accept a promotion even in safe mode. */
export async function promoteDirectly(job: Job, effect: EffectOf<'promote'>): Promise<Findings> {
  const { ready, health } = job.group.spec;
  const seen = await probe(job, effect.node, ready ?? health, 2 * SECOND);
  if (seen.kind === 'no' && !effect.forced)
    return { lingersMs: 0, problem: { kind: 'failed', message: 'it is not ready' } };
  if (seen.kind !== 'yes' && seen.kind !== 'no') return { lingersMs: 0, problem: unreached(seen) };

  const sent = await tell(job, effect, 'active', effect.timeoutMs);
  if (sent.outcome === 'unknown') return { problem: { kind: 'failed', message: wordsFor(sent.miss) } };
  const problem = problemOf(sent);
  return { lingersMs: 0, problem: problem?.kind === 'rejected' ? { ...problem, kind: 'failed' } : problem };
}

/** Steps the daemon down if it answers, or else kills it. A result without a `problem` is proof. */
export async function demoteDaemon(job: Job, effect: EffectOf<'demote'>): Promise<Findings> {
  const demotion = new Demotion(job, effect);
  const findings = await demotion.run().catch((error: unknown) => ({ problem: demotion.explain(error) }));
  return { ...findings, lingersMs: Math.max(0, Math.ceil(demotion.quietAt - job.ports.clock.now())) };
}

class Demotion {
  /** Until then, on the watcher's clock, something that was sent may still land. */
  quietAt = 0;
  private hasSent = false;
  private readonly job: Job;
  private readonly effect: EffectOf<'demote'>;

  constructor(job: Job, effect: EffectOf<'demote'>) {
    this.job = job;
    this.effect = effect;
  }

  async run(): Promise<Findings> {
    const { node, timeoutMs, mayKill, mustKill, works } = this.effect;
    const { spec } = this.job.group;
    const seen = await probe(this.job, node, spec.role ?? spec.health, timeoutMs);
    if (seen.kind === 'refused') {
      const needsProof = spec.fencing.require !== 'address' || mustKill || electsItself(spec);
      return needsProof ? this.kill() : { how: 'has no service running', isDead: true };
    }
    // Other watchers can reach the node, so the fault may be this watcher's own.
    if (works && spec.traits.control === 'direct' && (seen.kind === 'silent' || seen.kind === 'error'))
      return { problem: unreached(seen) };

    const stepDown = await this.stepDown(seen);
    if (!stepDown.problem) return mustKill ? this.kill() : stepDown;
    const isNodesFault = stepDown.problem.kind !== 'rejected' && stepDown.problem.kind !== 'pending';
    return mayKill && isNodesFault ? this.kill() : stepDown;
  }

  /** If an earlier call was sent, the outcome is unknown even when the last call's error says that nothing happened. */
  explain(error: unknown): Problem {
    const problem = problemIn(error);
    return this.hasSent && problem.kind !== 'unanswered' ? { ...problem, kind: 'unknown' } : problem;
  }

  private async stepDown(seen: Reading): Promise<Findings> {
    const { job, effect } = this;
    const isDirect = job.group.spec.traits.control === 'direct';
    const isMiss = seen.kind !== 'yes' && seen.kind !== 'no';
    if (isMiss && (isDirect || seen.kind === 'hung'))
      return { problem: { kind: 'failed', message: wordsFor(seen) } };
    if (!isDirect) return this.throughGuard('demote', effect.timeoutMs);

    // An observer would obey and become a standby, so it is sent nothing.
    if (seen.kind === 'no' && seen.aside) return { how: 'is not active' };
    const sent = await tell(job, effect, 'standby', effect.timeoutMs);
    this.hasSent = sent.outcome !== 'not-sent';
    // Unlike a guard command, a direct call has no deadline, so it may land much later.
    if (sent.outcome === 'unknown') this.quietAt = job.ports.clock.now() + LATE_CALL_MS;
    return { problem: problemOf(sent), how: 'has stepped down' };
  }

  private async kill(): Promise<Findings> {
    const how = this.effect.mustKill ? 'is dead, so its promotion can no longer land' : undefined;
    const killed = await this.throughGuard('kill', KILL_MS);
    const foundNothing = killed.reply?.outcome === 'nothing-to-kill';
    return { ...killed, how: foundNothing ? 'has no service running' : how, isDead: !killed.problem };
  }

  /** Even a command that has been answered may be delivered again, until its deadline. */
  private async throughGuard(action: 'demote' | 'kill', timeoutMs: number): Promise<Findings> {
    const { job, effect, quietAt } = this;
    if (!isInTime(job, effect.ticket)) return { problem: TOO_LATE };
    this.lingers(timeoutMs);
    const findings = await runCommand(job, effect, action, timeoutMs).catch((error: unknown) => {
      if (['unavailable', 'rejected'].includes(problemIn(error).kind)) this.quietAt = quietAt;
      throw error;
    });
    this.hasSent = true;
    // A JVM that has just stepped down may be slow to say so, and must not be killed for that.
    return checked(job, effect, findings, action === 'demote' ? job.group.spec.failAfter.hung : undefined);
  }

  private lingers(timeoutMs: number): void {
    this.quietAt = Math.max(this.quietAt, this.job.ports.clock.now() + timeoutMs + DELIVERY_MS + SKEW_MS);
  }
}

/** The name under which a daemon that elects itself would hold the role. */
export function seatOf({ ports, group }: Job, { node }: NodeRef): Promise<string | undefined> | undefined {
  const { role } = group.spec;
  const host = group.hosts[node];
  if (!electsItself(group.spec) || !role || !host) return undefined;
  return ports.daemons.seatOf(host.privateIp, role, { connectMs: CONNECT_MS, answerMs: 2 * SECOND });
}

function tell(
  job: Job,
  { node, ticket }: NodeRef & { ticket?: Ticket },
  role: Role,
  answerMs: number,
): Promise<TransitionOutcome> {
  // The node has just answered a probe, so it is in the spec.
  const ip = job.group.hosts[node]?.privateIp ?? '';
  const limits = { connectMs: CONNECT_MS, answerMs };
  return job.ports.daemons.transition(ip, job.group.spec.role ?? job.group.spec.health, role, limits, () =>
    isInTime(job, ticket),
  );
}

export function isInTime({ ports }: Job, ticket: Ticket | undefined): boolean {
  return !ticket || ports.clock.wallTime() <= ticket.sendBy;
}

function problemOf(sent: TransitionOutcome): Problem | undefined {
  switch (sent.outcome) {
    case 'done':
      return undefined;
    case 'withheld':
      return TOO_LATE;
    case 'not-sent':
      return unreached(sent.miss);
    case 'unknown':
      return { kind: 'unknown', message: wordsFor(sent.miss) };
    case 'forbidden':
      // The set-up is wrong and a kill would not fix it, so this does not count as the node's fault.
      return { kind: 'rejected', message: sent.reason };
    case 'rejected':
      return { kind: 'failed', message: sent.reason };
  }
}

/** If `unavailable` persists, the lock passes to another watcher. */
function unreached(miss: Miss): Problem {
  const kind = miss.kind === 'refused' ? 'failed' : miss.kind === 'hung' ? 'pending' : 'unavailable';
  return { kind, message: wordsFor(miss) };
}

function wordsFor(miss: Miss): string {
  return miss.kind === 'error' ? miss.detail : `it ${HEALTH_WORDS[miss.kind]}`;
}
