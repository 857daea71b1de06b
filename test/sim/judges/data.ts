import { SECOND } from '../../../lib/base/time.ts';
import type { Operation } from '../../../lib/failover/state/operator.ts';
import type { StoredState } from '../../../lib/store/state-format.ts';
import type { SimNode } from '../world/node.ts';
import { READY_WITHIN_MS, type Row, shared, spanOf } from '../world/rows.ts';
import type { World } from '../world/world.ts';

/** A node is reachable once the watchers have had this long to see it. */
export const IN_SIGHT_MS = 8 * SECOND;
/** What a probe's own allowance, its interval and a prompt fence may let a standby lack. */
const PROMPT_LOSS_MS = READY_WITHIN_MS + 8 * SECOND;
/** Likewise, where the active was out of sight and could write until it was cut off. */
const UNSEEN_LOSS_MS = READY_WITHIN_MS + 26 * SECOND;
/** The writes between two probes. */
const UNPROBED_MS = 3 * SECOND;
/** A service that is down for this long has been seen to be. */
const SEEN_DOWN_MS = 2.5 * SECOND;
/** For a position that one watcher has read to be known to the others. */
const REPORTED_MS = SECOND;

/** Judges each promotion and each overwrite by the acknowledged rows that it costs. */
export class DataJudge {
  /** The last node that Understudy verified or adopted, and every row that it held as the active. */
  holder?: SimNode;
  line: Row[] = [];
  readonly #world: World;
  readonly #inSightSince = new Map<SimNode, number>();
  /** The nodes that an operator has asked to have overwritten. */
  readonly #surrendered = new Set<SimNode>();
  readonly #downSince = new Map<SimNode, number>();
  /** The nodes that have been down in plain sight since the last active stopped acting. */
  readonly #seenDown = new Set<SimNode>();
  /** The rows that a `follow` has been judged for. A standby drops them only once its new active answers. */
  readonly #judged = new WeakSet<Row>();
  #heldAt = -Infinity;
  /** When each node was last compared while it followed the active. */
  readonly #comparedAt = new Map<SimNode, number>();
  #isRestartAsked = false;
  #switchedAt = -Infinity;
  /** The last row of the line that a position had shown, if the last promotion left it behind. */
  #leftBehind?: Row;
  /** When the standby that was promoted last had lost its rows, if it was down in plain sight. */
  #seenEmptiedAt?: number;
  /** The holder has stepped down for a switchover, and nobody has served since. */
  #isOwed = false;
  /** A claim of no loss that is untrue, and that goes into the history if the promotion works and it is not taken back. */
  #untruth?: string;
  /** Nobody has been promoted, and no probe has been mistyped. */
  #isUneventful = true;

  constructor(world: World) {
    this.#world = world;
  }

  asking(wish: Operation): void {
    if (wish.verb === 'rejoin') this.#surrendered.add(this.#world.node(wish.node));
  }

  look(): void {
    const { nodes, record, time, checker, hasRows } = this.#world;
    if (!hasRows) return;
    const { active, takeover, fences, served, epoch } = record.breadcrumb;
    for (const node of nodes) {
      const isInSight = node.well && node.hiddenFrom.length === 0 && checker.areWatchersSound;
      if (!isInSight) this.#inSightSince.delete(node);
      else if (!this.#inSightSince.has(node)) this.#inSightSince.set(node, time.now());
      this.#followDeath(node);
      this.#followSuspicion(node);
      if (!node.acts) continue;
      if (fences[node.name]?.cause === 'rogue' && node !== this.holder) node.copy.term.standing = 'noticed';
      if (epoch === 0) this.#noticeRival(node);
      // It has been seen working, as the record says once it is placing the addresses.
      const isVerified = !fences[node.name] && (!takeover || takeover.step === 'placing');
      if (node.name === served && node.host.instanceId === active?.instanceId && isVerified) {
        node.copy.term.standing = 'rightful';
        this.holder = node;
      }
    }
    const { holder } = this;
    if (holder?.acts && holder.copy.term.standing === 'rightful') {
      this.line = holder.copy.rows;
      this.#heldAt = time.now();
      this.#isRestartAsked = false;
      this.#isOwed = takeover?.cause === 'switchover';
      this.#downSince.clear();
      this.#seenDown.clear();
    } else if (record.wishes.paused ?? this.#world.setup.config.restart?.first) this.#isRestartAsked = true;
    // Another node has been seen acting, or the record is lost, and it is for an operator to say which rows count.
    if ((served && served !== holder?.name) || record.breadcrumb.table === undefined) this.holder = undefined;
  }

  /** Each of two actives that the first deploy finds has a history of its own, which is on record once it has been seen. */
  #noticeRival(node: SimNode): void {
    const { setup, operator } = this.#world;
    const isRival = setup.alreadyActive.length > 1 && node.copy.term.standing === 'unknown';
    if (!isRival || !this.#isInSight(node) || !operator.isAsConfigured) return;
    node.copy.term.standing = 'noticed';
    node.offTheRecord = false;
  }

  #followDeath(node: SimNode): void {
    const { time, checker, record } = this.#world;
    const { proven } = record.breadcrumb;
    const isWatched =
      checker.areWatchersSound && proven.standby !== undefined && proven.standby === proven.active;
    const isUp = node.powered && !node.frozen && !node.isolated && node.hiddenFrom.length === 0;
    if (node.service.state !== 'down' || !isUp || !isWatched || !this.#world.operator.isAsConfigured)
      this.#downSince.delete(node);
    else if (!this.#downSince.has(node)) this.#downSince.set(node, time.now());
    if (time.now() > (this.#downSince.get(node) ?? Infinity) + SEEN_DOWN_MS) this.#seenDown.add(node);
  }

  /** Where one node has been the only active ever, and has lost nothing, no other can hold writes of its own. */
  #followSuspicion(node: SimNode): void {
    const { record, nodes, machines, checker, operator } = this.#world;
    const { holder } = this;
    this.#isUneventful &&= operator.isAsConfigured && checker.newest.node === undefined;
    if (!this.#isUneventful || !holder || holder.copy.emptiedAt > -Infinity) return;
    const isAlone =
      machines.length === nodes.length && nodes.every((one) => one === holder || !one.copy.hasActed);
    const isSuspected = record.needs?.some((need) => need.code === 'rejoin' && need.node === node.name);
    if (isAlone && isSuspected && !record.breadcrumb.fences[node.name] && !node.offTheRecord)
      checker.fail('harm', `${node.name} is barred as a standby, though it has only copied ${holder.name}`);
  }

  /** The rows of the line that the node lacks. */
  missingFrom({ copy }: SimNode): Row[] {
    return this.line.slice(shared(copy.rows, this.line));
  }

  recorded(
    { breadcrumb: before }: StoredState,
    { breadcrumb: { takeover, epoch, settledAt }, incident, outbox }: StoredState,
  ): void {
    const claim = (incident ?? outbox.findLast(({ outage }) => outage)?.outage)?.loss;
    if (claim && claim.is !== 'none') this.#untruth = undefined;
    if (this.#untruth && (takeover?.step === 'placing' || (!takeover && settledAt !== before.settledAt)))
      this.#world.checker.fail('data-loss', this.#untruth);
    if (takeover?.startedAt !== before.takeover?.startedAt) this.#untruth = undefined;
    const isNew = before.takeover?.step !== 'promoting' || before.takeover.startedAt !== takeover?.startedAt;
    if (takeover?.cause === 'switchover' && !before.takeover) this.#switchedAt = this.#world.time.now();
    const isComparing = takeover?.step === 'comparing' && before.takeover?.step !== 'comparing';
    for (const node of isComparing ? this.#world.nodes : [])
      if (node.copy.upstream === this.holder) this.#comparedAt.set(node, this.#world.time.now());
    if (takeover?.step !== 'promoting' || !isNew || !this.holder || epoch < before.epoch) return;
    const node = this.#world.machine(takeover.candidate.instanceId);
    this.#seenEmptiedAt = node !== this.holder && this.#seenDown.has(node) ? node.copy.emptiedAt : undefined;
    // A write that was held up may record a choice that was right when it was made.
    const isChosenAfresh = this.#world.checker.areWatchersSound;
    // What a synchronous standby lacks was never acknowledged, and commits.ts holds it to that.
    if (this.#world.isSynchronous) return;
    const lost = this.missingFrom(node).filter((row) => !row.isUnacknowledged).length;
    if (incident?.loss?.is === 'none' && lost > 0 && isChosenAfresh)
      this.#untruth = `${node.name} lacks ${lost} rows, yet the history says: ${incident.loss.reason}`;
    const isOperatorsChoice = takeover.cause === 'failover' && (takeover.forced ?? takeover.request?.to);
    if (isChosenAfresh && !isOperatorsChoice && !node.acts)
      this.#promoting(node, takeover.cause === 'switchover');
    else if (isChosenAfresh && !takeover.request?.to && !node.acts) this.#promotingUnnamed(node);
  }

  /** An operator who names no node accepts a standby's lag, and not a copy that is blank or was left behind as an active. */
  #promotingUnnamed(node: SimNode): void {
    const { nodes, checker } = this.#world;
    const { hasActed, term } = node.copy;
    const isLeftBehind = hasActed && term.standing === 'rightful' && node.service.has('rejoin');
    if (node === this.holder || node.offTheRecord || !(isLeftBehind || this.#isBlankReplacement(node)))
      return;
    const lacks = (one: SimNode) => this.missingFrom(one).length;
    const richer = nodes.find((other) => other !== this.holder && lacks(other) < lacks(node));
    if (richer)
      checker.fail('data-loss', `${node.name} is promoted unnamed, and holds less than ${richer.name}`);
  }

  #isBlankReplacement(node: SimNode): boolean {
    const { nodes, machines } = this.#world;
    const isBlank = node.copy.rows.length === 0 && node.copy.grewAt === -Infinity && node !== this.holder;
    return isBlank && machines.indexOf(node) >= nodes.length;
  }

  #promoting(node: SimNode, isPlanned: boolean): void {
    const { nodes, machines, probes, checker, time } = this.#world;
    const { ready, position } = probes;
    const { fences, takeover, failedPromotions } = this.#world.record.breadcrumb;
    const holder = this.holder as SimNode;
    const missing = this.missingFrom(node);
    const has = (other: SimNode) => shared(other.copy.rows, this.line);
    const richer = machines.filter((other) => has(other) > has(node));
    const reachable = richer.filter((other) => nodes.includes(other) && this.#isInSight(other));
    const fail = (than: SimNode, how: string) =>
      checker.fail(
        'data-loss',
        `${node.name} is promoted ${has(than) - has(node)} rows behind ${than.name}, ${how}`,
      );
    // Nothing shows a restart that comes and goes between two probes, or after the last.
    const isFreshlyEmptied = node !== holder && node.copy.emptiedAt > this.#heldAt - UNPROBED_MS;

    const furthest = reachable.find(
      (other) => other !== holder && this.#isFit(other) && this.#isAtRest(other),
    );
    if (position && furthest && !isFreshlyEmptied && this.#isInSight(node))
      fail(furthest, 'as their positions show');
    const isOldActiveAhead = reachable.includes(holder) && !holder.acts;
    const shown = holder.copy.shown.findLast(({ at }) => at < this.#heldAt - REPORTED_MS)?.row;
    this.#leftBehind =
      this.#isInSight(node) && richer.includes(holder) ? missing.find((row) => row === shown) : undefined;
    if (position && isPlanned && (isOldActiveAhead || this.#leftBehind)) fail(holder, 'in a switchover');
    if (position && this.#isOwed && this.#leftBehind && !ready)
      fail(holder, 'after a switchover that failed');
    const isOldActiveBack =
      fences[holder.name]?.cause === 'demoted' && holder.well && richer.includes(holder);
    if (
      position &&
      !ready &&
      isOldActiveBack &&
      takeover?.cause === 'failure' &&
      !failedPromotions[holder.name] &&
      this.#isAllowed(holder)
    )
      fail(holder, 'which has restarted and lost nothing');

    if (this.#isBlankReplacement(node) && richer.length > 0) fail(richer[0], 'as a blank replacement');
    const isEmptied = node === holder && node.copy.emptiedAt >= this.#heldAt;
    // One that opened its port only after the active had failed looks as if it had restarted too.
    const survivor = reachable.find(
      ({ copy, service }) => copy.emptiedAt < this.#heldAt && service.listensAt <= this.#heldAt,
    );
    const isSeenEmpty = time.now() > node.copy.emptiedAt + SECOND / 2;
    // A quick restart just as it is told to step down looks just like the stepping down.
    const isMasked =
      takeover?.cause === 'rollback' && Math.abs(node.copy.emptiedAt - this.#switchedAt) < UNPROBED_MS / 2;
    if (isEmptied && isSeenEmpty && survivor && (position ?? !(this.#isRestartAsked || isMasked)))
      fail(survivor, 'though it has restarted empty');

    const bystander = reachable.find(
      (other) => other !== holder && other.copy.emptiedAt === -Infinity && !other.copy.hasActed,
    );
    if (node !== holder && isFreshlyEmptied && this.#seenDown.has(node) && bystander && ready && !position)
      fail(bystander, 'though it was seen to restart');

    // Beside an active that has come back empty, a standby says yes afresh. With no position, nothing then shows that a
    // copy which is being kept holds more.
    const isYesFresh =
      !position && holder.copy.emptiedAt >= this.#heldAt && node.service.answer('/ready') === 'yes';
    const isKept = ({ name }: SimNode) => this.#world.record.breadcrumb.data?.copies[name]?.is === 'diverged';
    const keeper = richer.find(
      (other) =>
        spanOf(missing.slice(0, has(other) - has(node))) > UNSEEN_LOSS_MS && !(isYesFresh && isKept(other)),
    );
    if (ready && keeper && node !== holder && !isFreshlyEmptied && !node.offTheRecord)
      fail(keeper, 'on an answer that was out of date');
  }

  /** Probes that have been wrong from the first deploy on must not get the only active told to copy another node. */
  obeying(node: SimNode, script: string): void {
    const { nodes, operator, checker } = this.#world;
    const isOnlyActive = nodes.every((one) => one.acts === (one === node));
    const isMisread = !operator.isAsConfigured && this.#heldAt === -Infinity;
    if (isOnlyActive && isMisread && (script === 'follow' || script === 'rejoin'))
      checker.fail('data-loss', `the only active, ${node.name}, was told to ${script}`);
  }

  /** A `rejoin` or a `follow` is about to make the node a copy of the source. */
  overwriting(node: SimNode, script: 'rejoin' | 'follow', source: SimNode | undefined): void {
    const { setup, probes, checker, machines } = this.#world;
    const { ready, position } = probes;
    const { rejoin } = setup.config;
    const { rows } = node.copy;
    if (node.acts && node === this.holder)
      checker.fail('data-loss', `the active ${node.name} was told to ${script}`);
    if (this.#surrendered.has(node) || rejoin === 'always' || !source) return;
    const safe = Math.max(...machines.map((other) => (other === node ? 0 : shared(rows, other.copy.rows))));
    // Rows that the source once had, and lost in a restart that nobody saw in time, are not this command's doing.
    const doomed = source === this.holder && source.copy.rows === this.line ? rows.slice(safe) : [];
    const isKnownEmpty = script === 'rejoin' && source.copy.emptiedAt === this.#seenEmptiedAt;
    // Nor are those that it lost by copying an active which had restarted so. Only a position could have shown that.
    const lostAt = Math.max(source.copy.emptiedAt, position ? -Infinity : source.copy.copiedEmptyFrom);
    const lost = doomed.filter(
      ({ at, isUnacknowledged }) => !isUnacknowledged && (isKnownEmpty || at > lostAt),
    );
    const fail = () =>
      checker.fail(
        'data-loss',
        `${script} on ${node.name} overwrites ${lost.length} rows that no other node holds`,
      );

    const bearableMs = ready ? PROMPT_LOSS_MS : position ? UNPROBED_MS : 0;
    const isTooMuch = spanOf(lost.filter(({ term }) => term.standing === 'rightful')) > bearableMs;
    if (script === 'follow') {
      // What reached it from the old active only after it was compared is what any asynchronous move loses.
      const hasGrownSince = node.copy.grewAt > (this.#comparedAt.get(node) ?? -Infinity);
      const isNewLoss = lost.some((row) => !this.#judged.has(row));
      if (position && !hasGrownSince && !node.copy.hasActed && isNewLoss && !node.offTheRecord) fail();
      if (position && node.copy.hasActed && isTooMuch && isNewLoss && !node.offTheRecord) fail();
      for (const row of lost) this.#judged.add(row);
      return;
    }
    if (isTooMuch) fail();
    if (lost.some((row) => row === this.#leftBehind || row.term.standing === 'noticed')) fail();
    const unverified = lost.filter(({ term }) => term.standing === 'unknown');
    if (spanOf(unverified) > PROMPT_LOSS_MS && !node.offTheRecord) fail();
  }

  /** The operator's word was about the rows that it had then. */
  promoted(node: SimNode): void {
    this.#surrendered.delete(node);
  }

  #isInSight(node: SimNode): boolean {
    return this.#world.time.now() >= (this.#inSightSince.get(node) ?? Infinity) + IN_SIGHT_MS;
  }

  #isAllowed({ name }: SimNode): boolean {
    const { setup, record } = this.#world;
    return setup.nodes[name].priority !== 0 && record.wishes.drained[name] === undefined;
  }

  /** Its owner and its probe allow it to be promoted, and it has been following the last active. */
  #isFit(node: SimNode): boolean {
    const { probes, record } = this.#world;
    const { copy, service, name } = node;
    const isFollowing = copy.upstream === this.holder && shared(copy.rows, this.line) === copy.rows.length;
    const isKnown =
      !['unpointed', 'unchecked', 'diverged'].includes(record.breadcrumb.data?.copies[name]?.is ?? '') &&
      !record.breadcrumb.fences[name];
    const isReady = !probes.ready || service.answer('/ready') === 'yes';
    return this.#isAllowed(node) && isFollowing && isKnown && isReady && !copy.hasActed && !node.offTheRecord;
  }

  /** Nothing is reaching it any more, so what it holds now is what it held when it was compared. */
  #isAtRest({ copy }: SimNode): boolean {
    return !copy.isLinked || this.#world.time.now() > copy.grewAt + UNPROBED_MS;
  }
}
