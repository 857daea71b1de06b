import type { Group } from '../core/deployment.ts';
import { type Effect, effectKey } from '../core/effects.ts';
import type { Need } from '../core/needs.ts';
import type { GroupSpec } from '../core/spec.ts';
import {
  addEvent,
  type Breadcrumb,
  type GroupEvent,
  type GroupState,
  type Member,
  type Stamp,
} from '../core/state.ts';
import { SECOND } from '../core/time.ts';
import type { Setback, View } from '../core/view.ts';
import { addAnswer, type Answer, answerInWords, type Request } from '../core/wishes.ts';

type EffectName = Parameters<typeof effectKey>[0];

/** The outcome of one decision: the state to record, and the effects to start once it is recorded. */
export class Plan {
  readonly effects: Effect[] = [];
  /** Set when nothing more will happen without a person. */
  needsOperator = false;
  /** Its `state` is the plan's own copy, to be changed in place. */
  readonly view: View;
  readonly state: GroupState;
  readonly breadcrumb: Breadcrumb;
  readonly group: Group;
  readonly spec: GroupSpec;
  readonly now: Stamp;
  private readonly previousHolds: string[];

  constructor(view: View) {
    this.view = view;
    this.state = view.state;
    this.breadcrumb = view.state.breadcrumb;
    this.group = view.group;
    this.spec = view.group.spec;
    this.now = view.now;
    this.previousHolds = view.state.holds ?? [];
    view.state.holds = undefined;
    view.state.needs = undefined;
    view.state.onResume = undefined;
  }

  member(node: string): Member {
    const member = this.spec.nodes[node];
    if (!member) throw new Error(`Group ${this.group.name} has no node ${node}`);
    return { node, instanceId: member.instanceId };
  }

  isRunning(effect: EffectName): boolean {
    const key = effectKey(effect);
    return this.view.running.has(key) || this.effects.some((planned) => effectKey(planned) === key);
  }

  setback(effect: EffectName): Setback | undefined {
    return this.view.setbacks.get(effectKey(effect));
  }

  canStart(effect: EffectName): boolean {
    return !this.isRunning(effect) && this.now >= (this.setback(effect)?.retryAt ?? 0);
  }

  /** Returns false if the effect is under way or backing off. */
  start(effect: Effect): boolean {
    if (!this.canStart(effect)) return false;
    this.effects.push(effect);
    return true;
  }

  /** Whether a command is past its deadline, once this holder has given it a fair try of its own. */
  isOverdue(effect: EffectName, deadline: Stamp): boolean {
    const triedSince = this.setback(effect)?.since ?? this.view.running.get(effectKey(effect)) ?? this.now;
    return this.now > deadline && this.now > triedSince + 5 * SECOND;
  }

  /** Adds to the group's history. */
  record(
    kind: GroupEvent['kind'],
    reason: string,
    details: Partial<Pick<GroupEvent, 'node' | 'by' | 'took' | 'alarm' | 'behind'>> = {},
  ): void {
    addEvent(this.state, {
      at: this.view.wallTime,
      kind,
      reason,
      ...details,
      by: details.by ?? `watcher ${this.view.watcher}`,
    });
  }

  /** Sets what `status` says. */
  say(reason: string): void {
    this.state.reason = reason;
  }

  /** Declines to act, and records why the first time. */
  hold(reason: string): void {
    if (!this.wasHeld(reason)) this.record('refusal', reason);
    (this.state.holds ??= []).push(reason);
    this.say(reason);
  }

  wasHeld(reason: string): boolean {
    return this.previousHolds.includes(reason);
  }

  /** Says what an operator could do about it, for a condition that has its own alarm. */
  need(need: Need): void {
    const needs = (this.state.needs ??= []);
    if (!needs.some(({ code, node }) => code === need.code && node === need.node)) needs.push(need);
  }

  askOperator(reason: string, need: Need): void {
    this.needsOperator = true;
    this.need(need);
    this.hold(reason);
  }

  answer(request: Pick<Request, 'id' | 'by'>, outcome: Answer['outcome'], reason: string): void {
    const { wishes } = this.state;
    const wish = wishes.request?.id === request.id ? wishes.request.wish : undefined;
    addAnswer(wishes, { id: request.id, outcome, reason });
    const told = wish ? answerInWords(wish, outcome, reason) : reason;
    this.record(outcome === 'done' ? 'request' : 'refusal', told, { by: request.by });
  }

  /** Answers a request with an event that the history has anyway. */
  fulfil(request: Pick<Request, 'id'>, reason: string): void {
    addAnswer(this.state.wishes, { id: request.id, outcome: 'done', reason });
  }

  /** Why nothing may be begun unasked, as a clause. */
  get restraint(): string | undefined {
    if (this.spec.mode === 'observe') return 'the group is in observe mode';
    if (this.state.wishes.paused) return 'the group is paused';
    return this.spec.mode === 'manual' ? 'the group is in manual mode' : undefined;
  }

  /** Whether an action that nobody asked for may go ahead. If not, says what would have been done. */
  mayAct(finding: string, action: string): boolean {
    if (this.restraint) this.hold(`${finding}; Understudy would ${action}, but ${this.restraint}.`);
    if (this.state.wishes.paused && this.spec.mode === 'automatic')
      this.state.onResume ??= `${finding}, so without the pause Understudy will ${action}.`;
    return !this.restraint;
  }
}
