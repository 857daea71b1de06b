/** The parts of a group's state that are stored just as the kernel has them. */
import { z } from 'zod';
import type { InstanceFacts, VolumeFacts } from '../base/cloud.ts';
import { NEED_CODES } from '../failover/state/codes.ts';
import type { Copy, Data } from '../failover/state/copies.ts';
import { EVENT_KINDS, type GroupEvent, type OutageSummary } from '../failover/state/events.ts';
import type { Attempts, CommandAttempt } from '../failover/state/fence.ts';
import type { Incident } from '../failover/state/incident.ts';
import type { Inspection, NoticeCheck } from '../failover/state/inspection.ts';
import type { Revocation } from '../failover/state/lease.ts';
import type { OperatorState, Request } from '../failover/state/operator.ts';
import type { Replication } from '../failover/state/replication.ts';
import { type Sleep, SLEEP_PHASES } from '../failover/state/sleep.ts';
import {
  type Active,
  ALARMS,
  type Breadcrumb,
  type Following,
  type GroupState,
  type HookRun,
  type Lock,
} from '../failover/state/state.ts';
import type { TakeoverRecord } from '../failover/state/takeover.ts';
import type { VolumeSighting } from '../failover/state/volumes.ts';
import { FAILURES } from '../health/detector.ts';

/** Fails to compile if a field of the type has no schema, since that field would be lost at the next write. */
function fieldsOf<Type>() {
  return <Shape extends { [Key in keyof Type]-?: z.ZodType<Type[Key]> }>(shape: Shape) => z.object(shape);
}

const text = z.string();
const number = z.number();
const flag = z.boolean().optional();
const marker = z.literal(true).optional();
const byName = <Value extends z.ZodType>(value: Value) => z.record(text, value);
const groups = byName(z.array(text));
const nodeRef = { node: text, instanceId: text };
export const requester = z.object({ id: text, by: text });
const ailment = z.enum([...FAILURES, 'demoted']);
export const step = z.enum([
  'fencing',
  'restarting',
  'comparing',
  'attaching',
  'promoting',
  'verifying',
  'placing',
]);
const took = z.partialRecord(step, number);
const alarm = z.enum(ALARMS);

export const instanceFacts = fieldsOf<InstanceFacts>()({
  state: z.enum(['pending', 'running', 'stopping', 'stopped', 'shutting-down', 'terminated']),
  groups,
  quarantines: z.array(text).optional(),
  stopHazard: text.optional(),
  spotRequestId: text.optional(),
  whyStopped: text.optional(),
  startedAt: number.optional(),
});

export const attempts = fieldsOf<Attempts>()({
  demotion: z.enum(['sent', 'unsent', 'unanswered', 'skipped', 'failed', 'done']).optional(),
  revocation: fieldsOf<Revocation>()({
    id: text,
    epoch: number,
    lease: z.object({ epoch: number, leftMs: number }).optional(),
  }).optional(),
  command: fieldsOf<CommandAttempt>()({
    since: number,
    isAnnounced: flag,
    exitedAt: number.optional(),
    trouble: text.optional(),
    retryAt: number.optional(),
  }).optional(),
});

export const takeoverRecord = fieldsOf<TakeoverRecord>()({
  candidate: z.object(nodeRef),
  from: text.optional(),
  cause: z.enum(['election', 'failure', 'repair', 'restart', 'switchover', 'failover', 'rollback']),
  startedAt: number,
  stepAt: number,
  took,
  failed: text.optional(),
  request: requester
    .extend({ to: text.optional(), drain: text.optional(), failure: text.optional() })
    .optional(),
  restartedAt: number.optional(),
  members: z.array(text).optional(),
  needsReply: marker,
  beganBlind: marker,
  positionDueAt: number.optional(),
  leader: z.object({ node: text, unseenSince: number.optional() }).optional(),
  deeds: byName(number).optional(),
  forced: flag,
});

const copy = z.discriminatedUnion('is', [
  z.object({
    is: z.enum(['newest', 'caught-up', 'was-caught-up', 'behind', 'new']),
    instanceId: text,
  }),
  z.object({ is: z.literal('following'), instanceId: text, adriftSince: number.optional() }),
  z.object({ is: z.enum(['unpointed', 'superseded']), instanceId: text, trouble: text.optional() }),
  z.object({ is: z.literal('unchecked'), instanceId: text, fork: text, reached: text.optional() }),
  fieldsOf<Extract<Copy, { is: 'diverged' }>>()({
    is: z.literal('diverged'),
    instanceId: text,
    fork: text.optional(),
    reached: text.optional(),
    awaitedSince: number.optional(),
    seemingLead: text.optional(),
  }),
]);

const data = fieldsOf<Data>()({
  copies: byName(copy),
  reached: text.optional(),
  wasUnseen: marker,
  owed: text.optional(),
  wentDown: marker,
  restarted: byName(z.enum(['unasked', 'asked', 'vouched', 'fell-back', 'returned'])).optional(),
  outOfStep: z.array(text).optional(),
  tried: z.array(text).optional(),
  triedAt: text.optional(),
  wholeAt: text.optional(),
  seenActive: groups.optional(),
  succession: z.object({ node: text, position: text.optional(), copies: byName(copy) }).optional(),
});

const order = z.discriminatedUnion('is', [
  z.object({ is: z.enum(['alone', 'released']) }),
  z.object({ is: z.literal('paired'), standby: z.object(nodeRef), kept: z.object(nodeRef).optional() }),
]);

const replication = fieldsOf<Replication>()({
  active: z.object(nodeRef),
  epoch: number,
  givenIn: number,
  serial: number,
  order,
  phase: z.enum(['sent', 'confirmed', 'failed', 'void']),
  confirmedIn: number.optional(),
  failure: z.object({ order, at: number, trouble: text }).optional(),
});

const sleep = fieldsOf<Sleep>()({
  instanceId: text,
  phase: z.enum(SLEEP_PHASES),
  since: number,
  keptUntil: number.optional(),
  proven: z.object({ at: number, version: text }).optional(),
  objection: text.optional(),
  failedStarts: z.object({ count: number, at: number, why: text }).optional(),
});

const lateCall = z.object({ subject: text, until: number });

/** The kinds of late call that have no stored field of their own. */
export const otherLateCall = z.discriminatedUnion('kind', [
  lateCall.extend({ kind: z.literal('shutdown') }),
  lateCall.extend({
    kind: z.literal('volume-loss'),
    volumeId: text,
    accepted: z.enum(['gently', 'by-force']).optional(),
  }),
]);

const outageOf = z.object({ node: text, ailments: z.array(ailment).optional() });

export const breadcrumbFields = fieldsOf<Omit<Breadcrumb, 'takeover' | 'fences' | 'lateCalls'>>()({
  table: text.optional(),
  epoch: number,
  round: number,
  active: fieldsOf<Active>()({ ...nodeRef, since: number, epoch: number, boot: text.optional() }).optional(),
  served: text.optional(),
  data: data.optional(),
  replication: replication.optional(),
  sleep: byName(sleep).optional(),
  outage: z
    .discriminatedUnion('phase', [
      outageOf.extend({ phase: z.enum(['counting', 'recounting']), since: number }),
      outageOf.extend({ phase: z.enum(['no-standby', 'ended']) }),
    ])
    .optional(),
  slowStarts: number.optional(),
  holders: z.array(text).optional(),
  settledAt: number.optional(),
  movedAt: number.optional(),
  plannedMove: z.object({ since: number, askedAt: number.optional() }).optional(),
  proven: z.object({ active: text.optional(), standby: text.optional() }),
  failovers: z.array(number),
  restarts: z.array(number),
  failedPromotions: byName(z.object({ count: number, at: number, wasSent: flag })),
});

export const requestFields = fieldsOf<Omit<Request, 'operation'>>()({
  ...requester.shape,
  why: text.optional(),
  expiresAt: number,
  acceptedAt: number.optional(),
});

const noticeCheck = fieldsOf<NoticeCheck>()({
  triedAt: number,
  notice: z.object({ words: text, from: number.optional(), seenAt: number }).optional(),
});

export const inspection = fieldsOf<Inspection>()({
  instanceId: text,
  at: number,
  answeredAt: number.optional(),
  boot: text.optional(),
  running: flag,
  notes: z.array(text).optional(),
  toldOf: number.optional(),
  checks: z.object({ version: text, at: number }).optional(),
  stopped: flag,
  quarantined: flag,
  freedAt: number.optional(),
  seat: text.optional(),
  revival: z.object({ count: number, at: number }).optional(),
  killedAt: number.optional(),
  spotRequestId: text.optional(),
  stopHazard: text.optional(),
  interruption: noticeCheck.optional(),
  maintenance: noticeCheck.optional(),
  groups: groups.optional(),
});

const volumeSighting = fieldsOf<VolumeSighting>()({
  facts: fieldsOf<VolumeFacts>()({
    zone: text,
    attachments: z.array(
      z.object({
        holder: text,
        state: z.enum(['attaching', 'attached', 'detaching', 'busy']),
        since: number,
      }),
    ),
    replica: z.object({ zone: text, objection: text.optional() }).optional(),
    defect: text.optional(),
  }),
  at: number,
  changedAt: number.optional(),
  rehearsal: z.object({ at: number, objection: text.optional() }).optional(),
});

const loss = z.object({ is: z.enum(['none', 'possible', 'unknown']), reason: text });
const outageStart = { startedAt: number, from: text, planned: z.boolean(), cause: text };

const event = fieldsOf<GroupEvent>()({
  at: number,
  kind: z.enum(EVENT_KINDS),
  code: text.optional(),
  reason: text,
  by: text,
  epoch: number,
  node: text.optional(),
  alarm: alarm.optional(),
  took: took.optional(),
  behind: number.optional(),
  probes: z.object({ lastGoodAt: number.optional(), firstBadAt: number }).optional(),
  outage: fieldsOf<OutageSummary>()({ ...outageStart, ms: number, loss }).optional(),
});

export const operatorFields = fieldsOf<Omit<OperatorState, 'request' | 'scheduled'>>()({
  paused: z.object({ by: text, until: number.optional() }).optional(),
  resumedAt: number.optional(),
  released: flag,
  halted: text.optional(),
  drained: byName(text),
  answers: z.array(
    z.object({
      id: text,
      outcome: z.enum(['done', 'refused', 'failed']),
      code: text.optional(),
      reason: text,
    }),
  ),
});

export const stateFields = fieldsOf<Omit<GroupState, 'breadcrumb' | 'operator' | 'inspections'>>()({
  lock: fieldsOf<Lock>()({ session: text, invocation: text.optional() }).optional(),
  custody: z.object({ shard: number, clockOffset: number }).optional(),
  sharers: z.array(text).optional(),
  leased: marker,
  volumes: byName(volumeSighting).optional(),
  following: fieldsOf<Following>()({
    epoch: number,
    node: text,
    lead: number,
    dueAt: number,
    commandId: text.optional(),
    unsentSince: number.optional(),
    reported: z
      .object({ finding: z.enum(['informed', 'failed', 'unreached', 'none', 'unsent']), at: number })
      .optional(),
  }).optional(),
  hooks: z
    .record(
      text,
      fieldsOf<HookRun>()({
        instanceId: text,
        hook: z.enum(['gained', 'lost']),
        phase: z.enum(['due', 'done', 'away', 'back']),
        at: number,
        failures: number,
        misses: number,
        boot: text.optional(),
        trouble: text.optional(),
      }),
    )
    .optional(),
  reason: text,
  code: text.optional(),
  incident: fieldsOf<Incident>()({
    ...outageStart,
    failed: text.optional(),
    servedAt: number.optional(),
    secondActive: text.optional(),
    loss: loss.optional(),
  }).optional(),
  holds: z.array(text).optional(),
  onResume: text.optional(),
  needs: z.array(z.object({ code: z.enum(NEED_CODES), node: text.optional() })).optional(),
  alarms: z.array(alarm),
  outbox: z.array(event),
});
