import type { EffectOf, Findings } from '../failover/state/effects.ts';
import type { Reading } from '../health/reading.ts';
import { HEALTH_WORDS } from '../health/report.ts';
import type { MemberProbe } from '../kinds/probes/index.ts';
import { probe, runCommand } from './commands.ts';
import { type Job, pollUntil } from './job.ts';

/**
 * Promotes a service set, starting each member once the previous one passes its probe. The guard starts a member only
 * once per epoch, so this is safe to repeat. It does not wait for the last member, since the takeover does that.
 */
export async function startSet(
  job: Job,
  effect: EffectOf<'promote'>,
  members: MemberProbe[],
): Promise<Findings> {
  const { clock } = job.ports;
  const endsAt = clock.now() + effect.timeoutMs;
  let findings: Findings = {};
  for (const member of members) {
    const isLast = member === members.at(-1);
    if (!isLast && (await probe(job, effect.node, member.health)).kind === 'yes') continue;
    findings = await runCommand(job, { ...effect, members: [member.name] }, 'promote', endsAt - clock.now());
    const problem = findings.problem ?? (isLast ? undefined : await awaitMember(job, effect, member, endsAt));
    if (problem)
      return { ...findings, problem: { ...problem, message: `${member.name}: ${problem.message}` } };
  }
  return findings;
}

/** Waits for a member to pass its probe. If the probe cannot reach it, the start command's success is believed. */
async function awaitMember(
  job: Job,
  { node }: EffectOf<'promote'>,
  { health }: MemberProbe,
  endsAt: number,
): Promise<Findings['problem']> {
  const { clock } = job.ports;
  const { failAfter } = job.group.spec;
  let sawAt = clock.now();
  function mayGoOn({ kind }: Reading): boolean {
    if (kind !== 'silent' && kind !== 'error') sawAt = clock.now();
    return kind === 'yes' || clock.now() > sawAt + failAfter.silent;
  }
  const seen = await pollUntil(
    job,
    endsAt - clock.now(),
    () => probe(job, node, health, failAfter.hung),
    mayGoOn,
  );
  if (job.abandoned()) return { kind: 'pending', message: 'it is starting' };
  if (seen.kind === 'yes' || seen.kind === 'silent' || seen.kind === 'error') return undefined;
  return {
    kind: 'failed',
    message: `it still ${HEALTH_WORDS[seen.kind === 'no' ? 'unhealthy' : seen.kind]}`,
  };
}
