import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { servingNode } from '../../../lib/failover/state/roles.ts';
import { custodyOf } from '../../../lib/failover/state/state.ts';
import { WAKE_MS } from '../../../lib/store/roster.ts';
import type { StoredState } from '../../../lib/store/state-format.ts';
import type { SimNode } from '../world/node.ts';
import { Replica } from '../world/replica.ts';
import type { World } from '../world/world.ts';
import { IN_SIGHT_MS } from './data.ts';

/** For a second active to be seen and demoted, while nothing else is wrong. */
const ROGUE_BOUND = MINUTE;
/** On a schedule, for every watcher to have had a look or been woken. */
const WAKING_MS = 2 * MINUTE + WAKE_MS;
/** One that is back sooner than this has not been dealt with. */
const COMEBACK_MS = 5 * SECOND;
/** How often in a minute a reboot may interrupt a step-down. */
const MOST_CUTS = 3;

/** Nothing can keep a node from being made active behind Understudy's back, but it must not be ignored. */
export class SecondActiveJudge {
  readonly #world: World;
  #overlap?: { since: number; seenAt: number };
  #ignoredSince?: number;
  /** The same, counting only while every watcher runs. */
  #ignoredAwakeSince?: number;
  #scheduledAt = -Infinity;
  readonly #released = new Set<string>();
  #cuts: number[] = [];
  readonly #actingSince = new Map<SimNode, number>();

  constructor(world: World) {
    this.#world = world;
  }

  look(): void {
    const { nodes, time, record, faults, operator, setup, checker } = this.#world;
    const now = time.now();
    const isWatched = operator.isAsConfigured && checker.areWatchersSound;
    for (const node of nodes) {
      const isInSight = isWatched && node.well && node.hiddenFrom.length === 0 && !node.isolated;
      if (!isInSight || !node.acts) this.#actingSince.delete(node);
      else if (!this.#actingSince.has(node)) this.#actingSince.set(node, now);
    }
    this.#followResponse();

    const isOverlap =
      nodes.filter((node) => node.acts && node.well).length > 1 &&
      nodes.some((node) => node.activeByHand && !node.isolated);
    // Until a standby has been seen to look like one, the role probe may say "active" of anything.
    const isUnproven =
      record.breadcrumb.proven.standby === undefined && record.alarms.includes('two-actives');
    const isHindered = isUnproven || faults.size > 0 || record.needs !== undefined || record.wishes.paused;
    const isOver = now > (this.#overlap?.seenAt ?? Infinity) + COMEBACK_MS && !isOverlap;
    // On a schedule, the time runs from the first look. `followResponse` bounds the wait for that.
    const isUnseen = !this.#overlap && this.#world.watch === 'scheduled' && this.#world.isAsleep;
    if (isHindered || !isWatched || setup.config.mode || isOver) this.#overlap = undefined;
    else if (isOverlap && !isUnseen) this.#overlap = { since: this.#overlap?.since ?? now, seenAt: now };
    const { since = 0, seenAt = 0 } = this.#overlap ?? {};
    if (seenAt - since > ROGUE_BOUND + (setup.service.stepDownMs ?? 0))
      checker.fail('two-actives', 'a second active was left alone');
  }

  /** Whatever else is wrong, one of two actives in plain sight has a fence on record. */
  #followResponse(): void {
    const { time, record, setup, checker, watchers, operator, watch } = this.#world;
    const { proven, fences, table } = record.breadcrumb;
    const isProven = proven.standby !== undefined && proven.standby === proven.active;
    const isFree = !record.wishes.paused && !setup.config.mode && setup.service.kind !== 'self-electing';
    // After the table has been gone, or in a change of shard, it may be a while until a watcher has the group.
    const running = watchers.filter(({ invocations }) => invocations.size > 0).length;
    const now = time.now();
    if (watch === 'scheduled') this.#scheduledAt = now;
    // A watcher sleeps on after a deploy has ended its schedule, until it is next invoked.
    const maySleep = now < this.#scheduledAt + WAKING_MS;
    const isKept = custodyOf(record).shard === (operator.shard ?? 0) && (maySleep || running > 0);
    const ignored = [...this.#actingSince.keys()].filter(({ name }) => !fences[name]);
    const isIgnored = ignored.length > 1 && isProven && isFree && isKept && table !== undefined;
    const isAwake = !maySleep || running === watchers.length;
    this.#ignoredSince = isIgnored ? (this.#ignoredSince ?? now) : undefined;
    this.#ignoredAwakeSince = isIgnored && isAwake ? (this.#ignoredAwakeSince ?? now) : undefined;
    const since = Math.min(this.#ignoredAwakeSince ?? Infinity, (this.#ignoredSince ?? Infinity) + WAKING_MS);
    if (now > since + IN_SIGHT_MS)
      checker.fail('two-actives', `${ignored.map(({ name }) => name).join(' and ')} act, and none is fenced`);
  }

  /** A second active that boots in that role again gains nothing from more reboots, while another node serves. */
  powerCut(node: SimNode): void {
    const { nodes, time, checker } = this.#world;
    const isInterrupted = node.service.isSteppingDown && nodes.some((one) => one !== node && one.serves);
    if (!isInterrupted) return;
    this.#cuts = [...this.#cuts, time.now()].filter((at) => at > time.now() - MINUTE);
    if (this.#cuts.length > MOST_CUTS)
      checker.fail('harm', `${node.name} is rebooted again and again as it steps down`);
  }

  /** A warm service may start late after a boot, and in its old role, unless a command will make it a standby. */
  released(node: SimNode): void {
    const { nodes, time, record, setup, checker, operator, tenants } = this.#world;
    const { kind, scripts } = setup.service;
    const isLeftToItself = kind === 'warm' && !scripts.includes('restart') && !scripts.includes('rejoin');
    const isStarting = node.powered && time.now() < (node.unstartedSince ?? -Infinity) + MINUTE;
    const fence = record.breadcrumb.fences[node.name];
    // An isolation that no answer confirmed is not relied on, and one that has been undone once is not made again.
    const isKnown = fence?.stop === 'undone' && fence.isolation === 'done' && !this.#released.has(fence.id);
    if (fence) this.#released.add(fence.id);
    const isBesideActive = nodes.some(
      (one) => one.serves && one.name === servingNode(record) && one !== node,
    );
    const isJudged = operator.isAsConfigured && checker.areWatchersSound && tenants.length === 0;
    if (isLeftToItself && isStarting && isKnown && isBesideActive && isJudged)
      checker.fail('two-actives', `${node.name} left quarantine before its service had started`);
  }

  /** In a group that requires proof, no promotion is decided on beside a node that is plainly acting as active. */
  recorded({ breadcrumb: before }: StoredState, { breadcrumb: { takeover, proven } }: StoredState): void {
    const { time, checker } = this.#world;
    const isDecided = takeover?.step === 'promoting' && before.takeover?.step !== 'promoting';
    if (!isDecided || proven.standby === undefined || proven.standby !== proven.active) return;
    for (const [{ name, copy }, since] of this.#actingSince)
      if (
        name !== takeover.candidate.node &&
        !copy.isShutOut &&
        !(copy instanceof Replica && copy.waitsFor.includes(takeover.candidate.node)) &&
        time.now() > since + IN_SIGHT_MS
      )
        checker.fail(
          'two-actives',
          `${takeover.candidate.node} is promoted while ${name} is seen to be active`,
        );
  }
}
