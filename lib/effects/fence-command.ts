import type { EffectOf, Findings } from '../failover/state/effects.ts';
import { checked, runCommand } from './commands.ts';
import { isInTime, TOO_LATE } from './daemons.ts';
import { type Job, problemIn } from './job.ts';

/** The `command` fence. No `problem` means that the command exited 0 and the node no longer looks active. */
export async function fencePeer(job: Job, effect: EffectOf<'fence-peer'>): Promise<Findings> {
  const { node, instanceId, on, epoch, boot, ticket } = effect;
  const { clock } = job.ports;
  const { hosts, spec } = job.group;
  const host = hosts[node];
  // The instance has left the group, and its address may belong to another machine by now.
  if (host?.instanceId !== instanceId)
    return { lingersMs: 0, problem: { kind: 'rejected', message: `${instanceId} has left the group` } };
  if (!isInTime(job, ticket)) return { lingersMs: 0, problem: TOO_LATE };

  const victim = { node, instanceId, ip: host.privateIp, call: ticket.id };
  const sentAt = clock.now();
  try {
    const findings = await runCommand(job, { ...on, epoch, boot, victim }, 'fence-peer', spec.timeouts.fence);
    // Only these replies show that the command is over. Any other may come from a duplicate delivery, and a command
    // that timed out may have left something running.
    const outcome = findings.reply?.outcome;
    const isOver = outcome === 'done' || (outcome === 'failed' && clock.now() - sentAt < spec.timeouts.fence);
    return { ...(await checked(job, effect, findings)), lingersMs: isOver ? 0 : undefined };
  } catch (error) {
    const problem = problemIn(error);
    return {
      problem,
      lingersMs: problem.kind === 'unavailable' || problem.kind === 'rejected' ? 0 : undefined,
    };
  }
}
