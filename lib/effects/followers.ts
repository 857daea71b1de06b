import { CloudError } from '../base/errors.ts';
import type { EffectOf, Findings } from '../failover/state/effects.ts';
import { type Job, problemIn } from './job.ts';

/** Never returns a `problem`, since trouble with followers is no reason to pass the lock to another watcher. */
export async function tellFollowers(job: Job, effect: EffectOf<'follow'>): Promise<Findings> {
  const { followers, telemetry } = job.ports;
  const [sent, tallied] = await Promise.allSettled([
    send(job, effect),
    effect.previous === undefined ? undefined : followers.tally(effect.previous),
  ]);
  for (const step of [sent, tallied])
    if (step.status === 'rejected')
      telemetry.trouble(`Cannot reach the followers of ${job.group.name}`, step.reason);
  const tally = tallied.status === 'fulfilled' ? tallied.value : undefined;
  return {
    round:
      sent.status === 'fulfilled'
        ? { commandId: sent.value, tally }
        : { trouble: problemIn(sent.reason).message },
  };
}

async function send({ ports, group }: Job, { node, ip, epoch, lead }: EffectOf<'follow'>): Promise<string> {
  const { followerDocument: document, name, spec } = group;
  if (document === undefined || !spec.followers)
    throw new CloudError('rejected', 'they have no SSM document');
  return ports.followers.tell({
    document,
    tag: spec.followers.tag,
    group: name,
    node,
    ip,
    epoch: epoch + lead,
  });
}
