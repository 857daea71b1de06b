import ms from 'ms';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import type { Operation } from '../../../lib/failover/state/operator.ts';
import type { StoredState } from '../../../lib/store/state-format.ts';
import { QUARANTINE, type SimNode } from '../world/node.ts';
import { GROUP } from '../world/setup.ts';
import type { World } from '../world/world.ts';

/** Of each wait: a probe may have been under way when the fault began. */
const SLACK_MS = 1.5 * SECOND;
/** A node that works for less than this may not be seen to, and one that keeps relapsing is judged for longer. */
const RECOVERED_MS = 7 * SECOND;
const ANSWER_MS = 20 * SECOND;
/** An SSM agent may take this long to notice that its connection is broken. */
const RECONNECT_MS = MINUTE;

const orDefault = (text: string | undefined, defaultMs: number) => (text ? ms(text) : defaultMs);

/** Judges each costly step, as it is sent, by how long the active had been failing. */
export class ProportionJudge {
  readonly #world: World;
  /** When each node's present spell of trouble began, and when it last looked troubled. */
  readonly #spells = new Map<SimNode, { since: number; until: number }>();
  /** The fence under which each node was first isolated or stopped. From then on there is no way back. */
  readonly #struck = new Map<SimNode, string | undefined>();
  /** The fence under which each node was last sent a demotion. */
  readonly #demoted = new Map<SimNode, string | undefined>();
  /** The nodes that an operator has asked back, or that Understudy stopped before it could know of their owner's stop. */
  readonly #mayStart = new Set<SimNode>();
  readonly #deadAt = new Map<SimNode, number>();
  readonly #unwellAt = new Map<SimNode, number>();
  readonly #unreachedAt = new Map<SimNode, number>();
  #promotingAt = -Infinity;
  #takeoverAt = -Infinity;
  #takeover?: number;

  constructor(world: World) {
    this.#world = world;
  }

  asking(wish: Operation): void {
    const { nodes } = this.#world;
    for (const node of nodes)
      if (wish.verb === 'release' || (wish.verb === 'rejoin' && wish.node === node.name))
        this.#mayStart.add(node);
  }

  /** Whether it is a standby that is kept stopped, and has yet to answer since it was last started. */
  maySleep({ name }: SimNode): boolean {
    return (this.#world.record.breadcrumb.sleep?.[name]?.phase ?? 'awake') !== 'awake';
  }

  look(): void {
    const { nodes, time, record, hasRoles } = this.#world;
    const now = time.now();
    for (const node of nodes) {
      if (node.powered && node.service.state === 'down') this.#deadAt.set(node, now);
      if (!node.agentReachable) this.#unreachedAt.set(node, now);
      if (!node.well || node.hiddenFrom.length > 0) this.#unwellAt.set(node, now);
      if (node.well && node.hiddenFrom.length === 0 && (node.acts || !hasRoles)) continue;
      const spell = this.#spells.get(node);
      this.#spells.set(node, {
        since: spell && now < spell.until + RECOVERED_MS ? spell.since : now,
        until: now,
      });
    }
    const startedAt = record.breadcrumb.takeover?.startedAt;
    if (startedAt !== this.#takeover) [this.#takeover, this.#takeoverAt] = [startedAt, now];
  }

  /** A candidate that is well, and that its promotion has not reached, would be fenced if that were given up. */
  recorded({ breadcrumb: before }: StoredState, { breadcrumb: after }: StoredState): void {
    const { nodes, time, checker, operator, setup, hasRoles } = this.#world;
    const { takeover } = before;
    if (after.takeover?.step === 'promoting' && takeover?.step !== 'promoting')
      this.#promotingAt = time.now();
    const node = nodes.find(({ host }) => host.instanceId === takeover?.candidate.instanceId);
    if (takeover?.step !== 'promoting' || !node || !hasRoles) return;
    // A promotion that succeeds clears the record of earlier failures.
    const failedAt = after.failedPromotions[node.name]?.at;
    const isGivenUp = failedAt !== undefined && failedAt !== before.failedPromotions[node.name]?.at;
    const isCommanded = !['guardless', 'self-electing'].includes(setup.service.kind);
    const wasAway = !node.agentReachable && node.answeredAt < this.#promotingAt - SLACK_MS;
    const isWell = time.now() > (this.#unwellAt.get(node) ?? -Infinity) + RECOVERED_MS;
    const waitedMs = time.now() - this.#promotingAt;
    const isJudged = isCommanded && checker.areWatchersSound && operator.isAsConfigured;
    if (isGivenUp && isJudged && wasAway && isWell && waitedMs < RECONNECT_MS)
      checker.fail(
        'harm',
        `the promotion of ${node.name} was given up after its agent had been away for ${Math.round(waitedMs)} ms`,
      );
  }

  sending(action: string, input): void {
    const world = this.#world;
    if (input.DryRun) return;
    // A stop without force is for a standby that is not needed. The checker sees to it that it hits no active.
    if (action === 'StopInstances' && input.Force)
      for (const id of input.InstanceIds) this.#striking(world.machine(id), 'stopped');
    if (action === 'StartInstances') for (const id of input.InstanceIds) this.#starting(world.machine(id));
    if (action === 'ModifyNetworkInterfaceAttribute' && input.Groups.includes(QUARANTINE)) {
      const node = world.machines.find(({ instance }) =>
        instance.interfaces.some(({ interfaceId }) => interfaceId === input.NetworkInterfaceId),
      );
      if (node) this.#striking(node, 'isolated');
    }
    const { action: [command] = [], group: [group] = [] } = input.Parameters ?? {};
    if (command === 'fence' && group === GROUP) this.#demoting(world.machine(input.InstanceIds[0]));
  }

  /** Whether it is being replaced for a failure, by watchers whose picture is current. */
  #isJudged(node: SimNode): boolean {
    const { record, checker } = this.#world;
    const { takeover, fences } = record.breadcrumb;
    const fence = fences[node.name];
    const isFailing = ['unhealthy', 'hung', 'silent'].includes(fence?.cause);
    const isOwnFence = this.#world.tenants.every((tenant) => !tenant.record.breadcrumb.fences[node.name]);
    // One that still acts once it has been replaced is a second active, which gets no wait.
    const isReplaced =
      takeover?.from !== node.name || takeover.step === 'verifying' || takeover.step === 'placing';
    const isLeftOver = isReplaced && node.acts && node.well;
    return (
      isFailing && isOwnFence && !isLeftOver && takeover?.cause === 'failure' && checker.areWatchersSound
    );
  }

  #troubledMs(node: SimNode): number {
    const spell = this.#spells.get(node);
    const now = this.#world.time.now();
    return spell && now < spell.until + RECOVERED_MS ? now - spell.since : 0;
  }

  #striking(node: SimNode, how: 'stopped' | 'isolated'): void {
    const { record, checker, time, setup, hasRoles } = this.#world;
    const { takeover, fences } = record.breadcrumb;
    const fence = fences[node.name];
    const isFirst = !this.#struck.has(node) || this.#struck.get(node) !== fence?.id;
    this.#struck.set(node, fence?.id);
    const isShuttingDown =
      node.instance.awaitsOs &&
      time.now() <
        (node.stoppedByHandAt ?? -Infinity) + orDefault(setup.config.timeouts?.shutdown, 5 * MINUTE);
    if (isFirst && !this.#isStopKnown(node)) this.#mayStart.add(node);
    if (isShuttingDown && how === 'stopped' && !this.#mayStart.has(node))
      checker.fail('harm', `the shutdown of ${node.name} was forced`);
    if (!isFirst || !this.#isJudged(node)) return;

    const troubledMs = this.#troubledMs(node);
    // A dead process waits for nothing, unless its host has only just come back.
    const isDead = fence.cause !== 'silent' && node.powered && node.service.state === 'down';
    if (!isDead && troubledMs < orDefault(setup.config.waitBefore?.stop, 10 * SECOND) - SLACK_MS)
      checker.fail('harm', `${node.name} was ${how} after only ${Math.round(troubledMs)} ms of failure`);
    const isCommanded = hasRoles && !['guardless', 'self-electing'].includes(setup.service.kind);
    const isLeftToRun =
      setup.config.fencing?.require === 'address' || fence.revocation || fence.command?.isAnnounced;
    const candidate = this.#world.machine(takeover?.candidate.instanceId as string);
    const hasAnswered = candidate.answeredAt >= Math.max(this.#takeoverAt - SECOND, time.now() - ANSWER_MS);
    const isLost =
      !node.agentReachable || this.#world.time.now() < (this.#unreachedAt.get(node) ?? 0) + ANSWER_MS;
    if (isCommanded && !isLeftToRun && !hasAnswered && !(isLost && this.maySleep(candidate)))
      checker.fail(
        'harm',
        `${node.name} was ${how} though ${candidate.name} had not answered in this takeover`,
      );
  }

  /** Whether every read from EC2 since before the fence was opened has shown that its owner is stopping it. */
  #isStopKnown(node: SimNode): boolean {
    const { cloud, checker, record } = this.#world;
    const isReadFresh = cloud.hazards.staleReadChance === 0 && checker.areWatchersSound;
    const hasFirstRead = record.breadcrumb.fences[node.name]?.before !== undefined;
    return (
      node.stoppedByHandAt !== undefined &&
      node.stoppedByHandAt < this.#takeoverAt &&
      isReadFresh &&
      hasFirstRead
    );
  }

  #starting(node: SimNode): void {
    if (
      node.stoppedByHandAt !== undefined &&
      this.#struck.has(node) &&
      !this.#mayStart.has(node) &&
      !this.maySleep(node)
    )
      this.#world.checker.fail('harm', `${node.name} was started, though its owner had stopped it`);
  }

  #demoting(node: SimNode): void {
    const { record, checker, setup, operator } = this.#world;
    const fence = record.breadcrumb.fences[node.name];
    const isCommitted =
      this.#struck.get(node) === fence?.id || fence?.revocation || fence?.command?.isAnnounced;
    // One that was dead at the last probe waits for nothing, though someone has just started it.
    const wasDead = this.#world.time.now() < (this.#deadAt.get(node) ?? -Infinity) + SLACK_MS;
    const isLiving =
      node.service.cold && node.acts && !wasDead && node.service.answer(undefined) !== 'refused';
    const dueMs = orDefault(setup.config.waitBefore?.coldMove, 10 * SECOND) - SLACK_MS;
    const isLost = fence?.cause === 'silent' && setup.config.fencing?.require === 'address';
    const troubledMs = this.#troubledMs(node);
    // A demotion may be sent again after a recovery, but a deploy must not bring on the first.
    const isFirst = this.#demoted.get(node) !== fence?.id;
    this.#demoted.set(node, fence?.id);
    const isEarly = troubledMs > 0 ? troubledMs < dueMs : isFirst && !operator.isAsConfigured;
    if (isLiving && !isCommitted && !isLost && this.#isJudged(node) && isEarly)
      checker.fail(
        'harm',
        `the cold service on ${node.name} was moved after only ${Math.round(troubledMs)} ms`,
      );
  }
}
