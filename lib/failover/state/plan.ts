import { SECOND } from '../../base/time.ts';
import { type Code, type EventCode, KIND_OF, type Reason, reasonOf } from './codes.ts';
import { type Effect, effectKey } from './effects.ts';
import type { GroupEvent } from './events.ts';
import { addAnswer, type Answer, answerInWords, type Request, type Requester } from './operator.ts';
import type { GroupSettings, Settings } from './settings.ts';
import { addEvent, type Breadcrumb, type GroupState, type Need, type NodeRef, type Stamp } from './state.ts';
import type { FailedAttempts, View } from './view.ts';

type EventDetails = Partial<Omit<GroupEvent, 'at' | 'kind' | 'code' | 'reason' | 'epoch'>>;
type EffectName = Parameters<typeof effectKey>[0];

/** A copy of a group's state, which is changed in place and then written. */
export class Draft {
  readonly group: GroupSettings;
  readonly spec: Settings;
  readonly state: GroupState;
  readonly breadcrumb: Breadcrumb;
  readonly now: Stamp;
  readonly wallTime: number;
  private readonly watcher: string;

  constructor({
    group,
    state,
    now,
    wallTime,
    watcher,
  }: Pick<View, 'group' | 'state' | 'now' | 'wallTime' | 'watcher'>) {
    this.group = group;
    this.spec = group.spec;
    this.state = state;
    this.breadcrumb = state.breadcrumb;
    this.now = now;
    this.wallTime = wallTime;
    this.watcher = watcher;
  }

  /** Adds to the group's history. */
  record(code: EventCode, reason: string, details: EventDetails = {}): void {
    this.addEvent(KIND_OF[code], code, reason, details);
  }

  /** Adds to the history that something is not being done. */
  recordRefusal(code: Code, reason: string): void {
    this.addEvent('refusal', code, reason, {});
  }

  answer(request: Requester, outcome: Answer['outcome'], code: Code, reason: string): void {
    const { operator } = this.state;
    const operation = operator.request?.id === request.id ? operator.request.operation : undefined;
    addAnswer(operator, { id: request.id, outcome, code, reason });
    const told = operation ? answerInWords(operation, outcome, reason) : reason;
    const node = operation && 'node' in operation ? operation.node : undefined;
    this.addEvent(outcome === 'done' ? 'request' : 'refusal', code, told, { by: request.by, node });
  }

  /** Sets what `status` says. */
  say(code: Code, reason: string): void {
    Object.assign(this.state, { code, reason });
  }

  private addEvent(kind: GroupEvent['kind'], code: Code, reason: string, details: EventDetails): void {
    const by = details.by ?? `watcher ${this.watcher}`;
    addEvent(this.state, { at: this.wallTime, kind, code, reason, ...details, by });
  }
}

/** The outcome of one decision: the state to record, and the effects to start once it is recorded. */
export class Plan extends Draft {
  /** When to decide again, for a wait that clients feel. Any other wait ends at the watcher's next tick. */
  dueAt = Infinity;
  readonly effects: Effect[] = [];
  /** Set when nothing more will happen without a person. */
  needsOperator = false;
  /** What the last decision asked of an operator. */
  readonly previousNeeds: Need[];
  /** Its `state` is the plan's own copy. */
  readonly view: View;
  private readonly previousHolds: string[];
  private readonly previousOnResume: string | undefined;

  constructor(view: View) {
    super(view);
    this.view = view;
    this.previousHolds = view.state.holds ?? [];
    this.previousNeeds = view.state.needs ?? [];
    this.previousOnResume = view.state.onResume;
    view.state.holds = undefined;
    view.state.needs = undefined;
    view.state.onResume = undefined;
  }

  nodeRef(node: string): NodeRef {
    const target = this.spec.nodes[node];
    if (!target) throw new Error(`Group ${this.group.name} has no node ${node}`);
    return { node, instanceId: target.instanceId };
  }

  isRunning(effect: EffectName): boolean {
    const key = effectKey(effect);
    return this.view.running.has(key) || this.effects.some((planned) => effectKey(planned) === key);
  }

  lastFailure(effect: EffectName): FailedAttempts | undefined {
    return this.view.failures.get(effectKey(effect));
  }

  canStart(effect: EffectName): boolean {
    return !this.isRunning(effect) && this.now >= (this.lastFailure(effect)?.retryAt ?? 0);
  }

  /** Returns false if the effect is under way or backing off. */
  start(effect: Effect): boolean {
    if (!this.canStart(effect)) return false;
    this.effects.push(effect);
    return true;
  }

  /** Whether a command is past its deadline, once this holder has given it a fair try of its own. */
  isOverdue(effect: EffectName, deadline: Stamp): boolean {
    const triedSince =
      this.lastFailure(effect)?.since ?? this.view.running.get(effectKey(effect)) ?? this.now;
    return this.now > deadline && this.now > triedSince + 5 * SECOND;
  }

  /** Declines to act, and records why the first time. */
  hold(code: Code, reason: string): void {
    // While the nodes are probed afresh, a refusal lapses for a moment. That is no news either.
    if (!this.wasHeld(reason) && this.state.outbox.at(-1)?.reason !== reason)
      this.recordRefusal(code, reason);
    (this.state.holds ??= []).push(reason);
    this.say(code, reason);
  }

  wasHeld(reason: string): boolean {
    return this.previousHolds.includes(reason);
  }

  /** Says what an operator could do about it, for a condition that has its own alarm. */
  need(need: Need): void {
    const needs = (this.state.needs ??= []);
    if (!needs.some(({ code, node }) => code === need.code && node === need.node)) needs.push(need);
  }

  /** What the last decision told an operator about a failed active holds until that node can be judged again. */
  repeatAdviceOnFailure(): void {
    for (const need of this.previousNeeds) if (need.code === 'accept-loss') this.need(need);
    if (this.state.operator.paused) this.state.onResume = this.previousOnResume;
  }

  askOperator(reason: string, need: Need): void {
    this.needsOperator = true;
    this.need(need);
    this.hold(need.code, reason);
  }

  /** Answers a request with an event that the history has anyway. */
  fulfil(request: Pick<Request, 'id'>, code: Code, reason: string): void {
    addAnswer(this.state.operator, { id: request.id, outcome: 'done', code, reason });
  }

  /** Why nothing may be begun unasked, as a clause. */
  get restraint(): Reason | undefined {
    if (this.spec.mode === 'observe') return reasonOf('held-by-mode', 'the group is in observe mode');
    if (this.state.operator.paused) return reasonOf('held-by-pause', 'the group is paused');
    return this.spec.mode === 'manual' ? reasonOf('held-by-mode', 'the group is in manual mode') : undefined;
  }

  /** Whether an action that nobody asked for may go ahead. If not, says what would have been done. */
  mayAct(finding: string, action: string): boolean {
    const { restraint } = this;
    if (restraint)
      this.hold(restraint.code, `${finding}; Understudy would ${action}, but ${restraint.text}.`);
    if (this.state.operator.paused && this.spec.mode === 'automatic')
      this.state.onResume ??= `${finding}, so without the pause Understudy will ${action}.`;
    return !restraint;
  }
}
