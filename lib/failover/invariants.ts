/**
 * The safety rules. They are checked before every write of a decision, apart from the code that is meant to keep them.
 * Breaking one is a bug, or a sign that the state was edited by hand, so the decision is thrown away and the group halts.
 */
import { changesTheWorld, type Effect, type EffectOf } from './state/effects.ts';
import { isProven } from './state/fence.ts';
import { addAnswer } from './state/operator.ts';
import type { Draft } from './state/plan.ts';
import { servingNode } from './state/roles.ts';
import type { Settings } from './state/settings.ts';
import type { GroupState } from './state/state.ts';

/** One write: the state as it is stored, what is to replace it, and the effects that would then start. */
export interface Write {
  spec: Settings;
  before: GroupState;
  after: GroupState;
  effects: Effect[];
}

/** Each says whether it holds. */
const INVARIANTS: Record<string, (write: Write) => boolean> = {
  'the epoch never goes back': ({ before, after }) => after.breadcrumb.epoch >= before.breadcrumb.epoch,

  'a promotion begins only once every other fence has its proof': ({ spec, before, after }) => {
    const { takeover, fences } = after.breadcrumb;
    const earlier = before.breadcrumb.takeover;
    const wasTold = earlier?.startedAt === takeover?.startedAt && earlier?.step === 'promoting';
    if (takeover?.step !== 'promoting' || wasTold) return true;
    return Object.values(fences).every(
      (fence) => fence.node === takeover.candidate.node || isProven(spec, fence),
    );
  },

  'only the node that is on record as the active is promoted, and in the latest epoch': ({
    after,
    effects,
  }) => {
    const { takeover, active, epoch } = after.breadcrumb;
    return effectsOf(effects, 'promote').every(
      (effect) =>
        effect.instanceId === active?.instanceId &&
        effect.node === takeover?.candidate.node &&
        effect.epoch === epoch,
    );
  },

  'nothing is done to end the role of a node without a fence on record': ({ before, after, effects }) =>
    effectsOf(effects, 'demote', 'fence-peer', 'isolate', 'stop').every(
      ({ node }) => after.breadcrumb.fences[node] ?? before.breadcrumb.fences[node],
    ),

  'an instance is changed only once the call and the way back are on record': ({ after, effects }) => {
    const { fences, lateCalls } = after.breadcrumb;
    return effectsOf(effects, 'isolate', 'stop', 'start', 'restore').every(
      ({ node, callId }) => fences[node]?.undo && lateCalls[callId],
    );
  },

  'a node is overwritten only beside a verified active, and never if it may hold writes of its own': ({
    after,
    effects,
  }) => {
    const { served, data } = after.breadcrumb;
    const isVerified = served !== undefined && served === servingNode(after);
    return effectsOf(effects, 'rejoin', 'repoint').every(
      ({ node }) => isVerified && node !== served && data?.copies[node]?.is !== 'diverged',
    );
  },

  'a released group is left alone': ({ after, effects }) =>
    !after.operator.released || !effects.some(changesTheWorld),
};

function effectsOf<Kind extends Effect['kind']>(effects: Effect[], ...kinds: Kind[]): EffectOf<Kind>[] {
  return effects.filter((effect): effect is EffectOf<Kind> => kinds.some((kind) => kind === effect.kind));
}

/** The first rule that the write would break. */
export function brokenInvariant(write: Write): string | undefined {
  return Object.entries(INVARIANTS).find(([, holds]) => !holds(write))?.[0];
}

/**
 * Lets go of the group as it is stored, as a release does, but with an alarm. `resume` then has the nodes asked afresh.
 */
export function halt(draft: Draft, rule: string): void {
  const { state, breadcrumb, group } = draft;
  const reason =
    `Understudy has stopped acting on this group, since its next step would have broken the rule that ${rule}. ` +
    `No node was touched. Please report this, and run \`understudy resume ${group.name}\` to go on.`;
  for (const request of [state.operator.request, breadcrumb.takeover?.request])
    if (request) addAnswer(state.operator, { id: request.id, outcome: 'failed', reason });
  delete breadcrumb.takeover?.request;
  state.operator.released = true;
  state.operator.halted = reason;
  state.reason = reason;
  state.alarms = ['stuck'];
  draft.record('refusal', reason);
}
