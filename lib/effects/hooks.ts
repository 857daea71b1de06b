import type { EffectOf, Findings } from '../failover/state/effects.ts';
import { runCommand } from './commands.ts';
import { type Job, problemIn } from './job.ts';

/** To the guard, a hook is a promotion or a demotion. Never returns a `problem`, which could pass the lock on. */
export async function runHook(job: Job, effect: EffectOf<'hook'>): Promise<Findings> {
  const { promote, demote } = job.group.spec.timeouts;
  // The guard runs a promotion once for each list of members, so each try after a failure has a list of its own.
  const sent =
    effect.hook === 'gained'
      ? runCommand(job, { ...effect, members: [`try-${effect.failures}`] }, 'promote', promote)
      : runCommand(job, effect, 'demote', demote);
  const { reply, problem } = await sent.catch((error: unknown): Findings => ({ problem: problemIn(error) }));
  return {
    reply,
    setback: problem && { ...problem, message: problem.message.replace(/^(pro|de)mote /, 'it ') },
  };
}
