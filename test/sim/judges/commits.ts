import { SECOND } from '../../../lib/base/time.ts';
import type { StoredState } from '../../../lib/store/state-format.ts';
import type { SimNode } from '../world/node.ts';
import type { Replica } from '../world/replica.ts';
import type { Row } from '../world/rows.ts';
import type { World } from '../world/world.ts';

/** To see that a standby is gone, to have a pairing fail, and to send the next order. */
const BLOCKED_BOUND = 30 * SECOND;

/** Judges a database by the commits that its clients were told of. */
export class CommitJudge {
  /** When a client was last told of one. */
  acknowledgedAt = -Infinity;
  readonly #world: World;
  /** The last commit that must not be lost. A copy that has it has every earlier one. */
  #promised?: { row: Row; index: number; by: SimNode };
  /** Whether every commit is promised. After an excuse, that is so again once the group has settled. */
  #isPromising = false;
  /** The last commit of an active that has stepped down for a switchover. */
  #handedOver?: { row: Row; index: number; by: SimNode };
  #last?: { row: Row; index: number; by: SimNode };
  /** The first row of the copy that acknowledged it. */
  #first?: Row;
  #hinderedAt = 0;

  constructor(world: World) {
    this.#world = world;
  }

  /** An operator has accepted a loss, or has gone behind Understudy's back. */
  excuse(): void {
    this.#isPromising = false;
    this.#promised = this.#handedOver = undefined;
  }

  recorded({ breadcrumb: { takeover } }: StoredState): void {
    if (takeover?.forced && takeover.request?.by === 'operator') this.excuse();
    if (takeover?.cause !== 'switchover') this.#handedOver = undefined;
  }

  steppedDown(node: SimNode): void {
    const isPlanned = this.#world.record.breadcrumb.takeover?.cause === 'switchover';
    if (isPlanned && this.#last?.by === node && !node.offTheRecord) this.#handedOver = this.#last;
  }

  acknowledging(node: SimNode, row: Row): void {
    this.acknowledgedAt = this.#world.time.now();
    this.#check(node);
    this.#last = { row, index: node.copy.rows.lastIndexOf(row), by: node };
    [this.#first] = node.copy.rows;
    if (this.#isPromising) this.#promised = this.#last;
  }

  /** Unless an operator has chosen it, a node that has been emptied does not take over from one that holds the data. */
  promoted(node: SimNode): void {
    const { nodes, record, checker } = this.#world;
    if (node.copy.rows.length > 0 || record.breadcrumb.takeover?.forced || node.offTheRecord) return;
    const isFilled = ({ well, hiddenFrom, copy }: SimNode) =>
      well && hiddenFrom.length === 0 && copy.rows[0] !== undefined && copy.rows[0] === this.#first;
    const filled = nodes.find(isFilled);
    if (filled && node.copy.emptiedAt > -Infinity)
      checker.fail('data-loss', `${node.name} is promoted empty, beside ${filled.name}`);
  }

  overwriting(node: SimNode, source: SimNode): void {
    const promised = this.#promised;
    if (promised && holds(node, promised) && !holds(source, promised))
      this.#world.checker.fail('data-loss', `rejoin on ${node.name} overwrites an acknowledged commit`);
  }

  look(): void {
    const { nodes, checker, isSynchronous } = this.#world;
    const acting = nodes.filter(({ acts }) => acts);
    if (!isSynchronous) [this.#isPromising, this.#promised] = [false, undefined];
    else if (acting.length === 1 && checker.isProtecting) this.#isPromising = true;
    for (const node of acting) if (node.serves) this.#check(node);
    this.#followBlock(acting);
  }

  #check(node: SimNode): void {
    const { checker } = this.#world;
    const promised = this.#promised;
    if (promised && !holds(node, promised)) {
      if (promised.by.acts && promised.by !== node)
        checker.fail('two-actives', `${node.name} and ${promised.by.name} both acknowledge commits`);
      checker.fail('data-loss', `${node.name} serves without a commit that ${promised.by.name} acknowledged`);
    }
    // What a crash takes from the old active before it has been sent is not the switchover's doing.
    const owed = this.#handedOver;
    if (owed && !node.activeByHand && !holds(node, owed) && holds(owed.by, owed))
      checker.fail('data-loss', `a switchover to ${node.name} loses a commit of ${owed.by.name}`);
  }

  /** Whatever has become of its standbys, an active that Understudy can see and command does not wait for long. */
  #followBlock([active, second]: SimNode[]): void {
    const { time, checker, operator, record, faults, watchers } = this.#world;
    const isInReach = active?.well && active.agentReachable && active.hiddenFrom.length === 0;
    const isCloudSound = ![...faults.keys()].some(({ troubles }) => troubles?.includes('ssm'));
    const isWatched =
      checker.areWatchersSound &&
      operator.isAsConfigured &&
      watchers.every((one) => one.invocations.size > 0);
    const isKept = !record.wishes.released && record.breadcrumb.active?.node === active?.name;
    const isSettled = !record.breadcrumb.takeover && !record.breadcrumb.fences[active?.name] && !second;
    if (!(isInReach && isCloudSound && isWatched && isKept && isSettled)) this.#hinderedAt = time.now();
    else if (Math.min((active.copy as Replica).blockedMs, time.now() - this.#hinderedAt) > BLOCKED_BOUND)
      checker.fail('downtime', `${active.name} goes on waiting for its standby; "${record.reason}"`);
  }
}

function holds({ copy }: SimNode, { row, index }: { row: Row; index: number }): boolean {
  return copy.rows[index] === row;
}
