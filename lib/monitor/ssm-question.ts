import { CloudError } from '../base/errors.ts';
import { Poller, WHEN_ASKED } from '../base/poller.ts';
import { type Clock, SECOND } from '../base/time.ts';
import type { Ports } from '../effects/ports.ts';
import { hasRoles } from '../failover/state/settings.ts';
import type { NodeRef } from '../failover/state/state.ts';
import type { NodeReport } from '../health/report.ts';
import { isCold } from '../health/settings.ts';
import type { Group } from '../spec/deployment.ts';

const WAIT_MS = 4 * SECOND;
/** A question and the pause before it take two waits. A silence that is older shows only that this watcher is late. */
const MUTE_FOR_MS = 3 * WAIT_MS;

type State =
  | { is: 'closed' | 'asked' | 'answers' }
  | { is: 'mute'; at: number }
  /** It has answered, and no probe has followed yet. A host that has just come back may answer here first. */
  | { is: 'heard'; at: number };

/** Keeps sending a silent node a command through SSM, to tell a node that is cut off from one that is gone. */
export class SsmQuestion {
  private readonly clock: Clock;
  private readonly poller: Poller | undefined;
  private state: State = { is: 'closed' };

  constructor(
    { clock, commands }: Ports,
    { name, spec, document }: Group,
    target: NodeRef,
    onAnswer: () => void,
  ) {
    this.clock = clock;
    if (document === undefined || !hasRoles(spec)) return;
    const command = {
      document,
      group: name,
      ...target,
      action: 'inspect',
      // A cold service is spared an early move only if its answer is seen by the time that it has failed.
      urgency: isCold(spec) ? undefined : 'unlikely',
      epoch: 0,
      timeoutMs: SECOND,
    } as const;
    this.poller = new Poller(clock, async (isCurrent) => {
      if (this.state.is === 'closed') return WHEN_ASKED;
      const answer = await commands
        .run(command, WAIT_MS, () => !isCurrent())
        .then(
          () => 'answers' as const,
          (error: unknown) =>
            error instanceof CloudError && error.kind === 'unanswered'
              ? ('mute' as const)
              : ('asked' as const),
        );
      if (!isCurrent()) return 0;
      const isNews = answer === 'answers' && this.state.is !== 'answers';
      if (answer === 'mute') this.state = { is: 'mute', at: clock.now() };
      else this.state = isNews ? { is: 'heard', at: clock.now() } : { is: answer };
      onAnswer();
      return answer === 'asked' ? SECOND : WAIT_MS;
    });
  }

  get answer(): NodeReport['ssm'] {
    if (this.state.is === 'mute' && this.clock.now() > this.state.at + MUTE_FOR_MS) return 'asked';
    const { is } = this.state;
    return is === 'closed' ? undefined : is === 'heard' ? 'asked' : is;
  }

  /** A probe that began then has found the node silent. Returns true if that confirms an answer. */
  noteSilence(startedAt: number): boolean {
    if (this.state.is !== 'heard' || startedAt < this.state.at) return false;
    this.state = { is: 'answers' };
    return true;
  }

  /** Starts or stops asking. Returns true if it has just stopped, which discards any answer. */
  keepOpen(isWanted: boolean): boolean {
    if (isWanted === (this.state.is !== 'closed')) return false;
    this.state = { is: isWanted ? 'asked' : 'closed' };
    this.poller?.restart();
    return !isWanted;
  }

  async stop(): Promise<void> {
    await this.poller?.stop();
  }
}
