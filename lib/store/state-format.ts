/**
 * A group's state item, in format 1. Lease agents read the same item, as do the previous release's watchers during a
 * deploy or after a rollback. So the stored form keeps its older key names, its flat fence records, and a separate
 * field for each kind of late call.
 */
import { z } from 'zod';
import { type Fence, type FencePhase, PROOFS } from '../failover/state/fence.ts';
import { INSTANCE_CHANGE_MS, type LateCall, lateCallId, MOVE_MS } from '../failover/state/late-calls.ts';
import { operationSchema, type Request } from '../failover/state/operator.ts';
import type { Breadcrumb, GroupState } from '../failover/state/state.ts';
import type { Takeover } from '../failover/state/takeover.ts';
import { FAILURES } from '../health/detector.ts';
import {
  attempts,
  breadcrumbFields,
  inspection,
  instanceFacts,
  operatorFields,
  otherLateCall,
  requester,
  requestFields,
  stateFields,
  step,
  takeoverRecord,
} from './state-schema.ts';

const optionalText = z.string().optional();
const optionalTime = z.number().optional();
const optionalFlag = z.boolean().optional();
const timesByName = z.record(z.string(), z.number());

const storedFence = attempts.extend({
  id: z.string(),
  instanceId: z.string(),
  at: z.number(),
  cause: z.enum([...FAILURES, 'demoted', 'planned', 'gentle', 'rogue', 'relocation', 'doubt', 'operator']),
  isPrecaution: optionalFlag,
  proof: z.enum(PROOFS).optional(),
  liftedAt: optionalTime,
  balkedAt: optionalTime,
  awaits: optionalText,
  sent: z.enum(['start', 'restore']).optional(),
  before: instanceFacts.optional(),
  isRecalled: optionalFlag,
  isolation: z.enum(['sent', 'done', 'undone']).optional(),
  stop: z.enum(['theirs', 'sent', 'accepted', 'seen', 'done', 'undone']).optional(),
  restoring: optionalFlag,
  standing: z.enum(['demoted', 'rejoined']).optional(),
  demotedIn: optionalTime,
  rewriting: optionalFlag,
  refusals: z.int().optional(),
  rejoin: z.enum(['held', 'asked']).optional(),
  request: requester.extend({ failedTries: z.int().optional() }).optional(),
  trouble: optionalText,
  seat: optionalText,
  evicting: optionalFlag,
  terminated: optionalFlag,
  isPresumed: optionalFlag,
  wasHealthy: optionalFlag,
  /** When each change to the instance that is still unanswered was recorded, by call id. */
  calls: timesByName,
  /** Until when a change with an unknown outcome may still land. */
  doubtUntil: optionalTime,
});

const storedTakeover = takeoverRecord.extend({ step, recheck: optionalFlag, recheckAt: optionalTime });

const storedBreadcrumb = breadcrumbFields.extend({
  takeover: storedTakeover.optional(),
  fences: z.record(z.string(), storedFence),
  transitions: z
    .record(
      z.string(),
      z.object({
        node: z.string(),
        instanceId: z.string(),
        to: z.enum(['active', 'standby']),
        until: z.number(),
        untilIfDead: optionalTime,
      }),
    )
    .optional(),
  promotable: timesByName.optional(),
  spentTokens: timesByName.optional(),
  calledOff: z.object({ command: z.enum(['demote', 'restart']), until: z.number() }).optional(),
  otherCalls: z.record(z.string(), otherLateCall).optional(),
});

type StoredFence = z.infer<typeof storedFence>;
type StoredTakeover = z.infer<typeof storedTakeover>;
type StoredBreadcrumb = z.infer<typeof storedBreadcrumb>;

const storedRequest = requestFields
  .extend({ wish: operationSchema })
  .transform(({ wish, ...request }): Request => ({ ...request, operation: wish }));

export const storedState = stateFields
  .extend({
    breadcrumb: storedBreadcrumb.transform(readBreadcrumb),
    wishes: operatorFields.extend({ request: storedRequest.optional(), scheduled: storedRequest.optional() }),
    checkups: z.record(z.string(), inspection),
  })
  .transform(({ wishes, checkups, ...rest }): GroupState => ({
    ...rest,
    operator: wishes,
    inspections: checkups,
  }));

export type StoredState = z.input<typeof storedState>;

export function storedForm({ breadcrumb, operator, inspections, ...rest }: GroupState): StoredState {
  const { request, scheduled } = operator;
  const wishes = {
    ...operator,
    request: request && writeRequest(request),
    scheduled: scheduled && writeRequest(scheduled),
  };
  return { ...rest, breadcrumb: writeBreadcrumb(breadcrumb), wishes, checkups: inspections };
}

function writeRequest({ operation, ...request }: Request): z.input<typeof storedRequest> {
  return { ...request, wish: operation };
}

function readBreadcrumb(stored: StoredBreadcrumb): Breadcrumb {
  const {
    takeover,
    fences,
    transitions = {},
    promotable = {},
    spentTokens = {},
    calledOff,
    otherCalls,
    ...rest
  } = stored;
  const lateCalls: Breadcrumb['lateCalls'] = { ...otherCalls };
  const add = (call: LateCall, id = lateCallId(call)) => (lateCalls[id] = call);
  for (const [subject, { calls, doubtUntil }] of Object.entries(fences)) {
    for (const [id, at] of Object.entries(calls))
      add({ kind: 'instance-change', subject, until: at + INSTANCE_CHANGE_MS }, id);
    if (doubtUntil !== undefined) add({ kind: 'instance-change', subject, until: doubtUntil });
  }
  for (const [id, { node, to, ...times }] of Object.entries(transitions))
    add({ kind: to === 'active' ? 'promotion' : 'demotion', subject: node, ...times }, id);
  for (const [subject, until] of Object.entries(promotable))
    add({ kind: 'guarded-promotion', subject, until });
  for (const [subject, at] of Object.entries(spentTokens))
    add({ kind: 'move', subject, until: at + MOVE_MS });
  if (calledOff) add({ kind: 'called-off', subject: calledOff.command, until: calledOff.until });
  return {
    ...rest,
    takeover: takeover && readTakeover(takeover),
    fences: Object.fromEntries(Object.entries(fences).map(([node, fence]) => [node, readFence(node, fence)])),
    lateCalls,
  };
}

function writeBreadcrumb({ takeover, fences, lateCalls, ...rest }: Breadcrumb): StoredBreadcrumb {
  const stored: StoredBreadcrumb = {
    ...rest,
    takeover: takeover && writeTakeover(takeover),
    fences: Object.fromEntries(Object.values(fences).map((fence) => [fence.node, writeFence(fence)])),
  };
  for (const [id, call] of Object.entries(lateCalls)) writeLateCall(stored, id, call);
  return stored;
}

function writeLateCall(stored: StoredBreadcrumb, id: string, call: LateCall): unknown {
  const { subject, until } = call;
  switch (call.kind) {
    case 'instance-change': {
      const fence = stored.fences[subject];
      if (fence && id === lateCallId(call)) fence.doubtUntil = until;
      else if (fence) fence.calls[id] = until - INSTANCE_CHANGE_MS;
      return;
    }
    case 'promotion':
      (stored.transitions ??= {})[id] = { node: subject, instanceId: call.instanceId, to: 'active', until };
      return;
    case 'demotion': {
      const { instanceId, untilIfDead } = call;
      (stored.transitions ??= {})[id] = { node: subject, instanceId, to: 'standby', until, untilIfDead };
      return;
    }
    case 'guarded-promotion':
      (stored.promotable ??= {})[subject] = until;
      return;
    case 'move':
      (stored.spentTokens ??= {})[subject] = until - MOVE_MS;
      return;
    case 'called-off':
      stored.calledOff = { command: call.subject, until };
      return;
    case 'shutdown':
    case 'volume-loss':
      (stored.otherCalls ??= {})[id] = call;
      return;
    default:
      return call satisfies never;
  }
}

function readTakeover({ step, recheck, recheckAt, ...record }: StoredTakeover): Takeover {
  return step === 'fencing'
    ? { ...record, step, recheck: recheck ? { since: recheckAt } : undefined }
    : { ...record, step };
}

function writeTakeover(takeover: Takeover): StoredTakeover {
  const recheck = takeover.step === 'fencing' ? takeover.recheck : undefined;
  return { ...takeover, recheck: recheck && true, recheckAt: recheck?.since };
}

function readFence(node: string, stored: StoredFence): Fence {
  const { id, instanceId, at, rejoin, request, trouble, seat } = stored;
  const { demotion, revocation, command, before, isRecalled, isolation, stop } = stored;
  return {
    ...readPhase(stored),
    id,
    node,
    instanceId,
    at,
    cause: stored.isPrecaution ? 'precaution' : stored.cause,
    attempts: { demotion, revocation, command },
    undo: before && { before, isRecalled, isolation, stop, isRestoring: stored.restoring },
    standby: {
      reached: stored.standing,
      demotedIn: stored.demotedIn,
      isRewriting: stored.rewriting,
      refusals: stored.refusals,
    },
    rejoin,
    request,
    trouble,
    seat,
    isEvicting: stored.evicting,
    isTerminated: stored.terminated,
    isPresumed: stored.isPresumed,
    wasHealthy: stored.wasHealthy,
  };
}

function readPhase({ proof, liftedAt, balkedAt, awaits, sent }: StoredFence): FencePhase {
  if (liftedAt !== undefined)
    return { phase: 'rejoining', proof, since: liftedAt, failedToStepDownAt: balkedAt, awaits, sent };
  return proof ? { phase: 'fenced', proof } : { phase: 'fencing' };
}

function writeFence(fence: Fence): StoredFence {
  const { id, instanceId, at, cause, proof, standby, rejoin, request, trouble, seat } = fence;
  const { isRestoring, ...undo } = fence.undo ?? {};
  const rejoining = fence.phase === 'rejoining' ? fence : undefined;
  return {
    id,
    instanceId,
    at,
    ...(cause === 'precaution' ? { cause: 'gentle', isPrecaution: true } : { cause }),
    proof,
    liftedAt: rejoining?.since,
    balkedAt: rejoining?.failedToStepDownAt,
    awaits: rejoining?.awaits,
    sent: rejoining?.sent,
    ...fence.attempts,
    ...undo,
    restoring: isRestoring,
    standing: standby.reached,
    demotedIn: standby.demotedIn,
    rewriting: standby.isRewriting,
    refusals: standby.refusals,
    rejoin,
    request,
    trouble,
    seat,
    evicting: fence.isEvicting,
    terminated: fence.isTerminated,
    isPresumed: fence.isPresumed,
    wasHealthy: fence.wasHealthy,
    calls: {},
  };
}
