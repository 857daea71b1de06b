/**
 * A time in which no node serves, from the last good probe until an active works again. It is kept only so that the
 * history can say how long it lasted and what it cost: no decision rests on it.
 */
import type { EventCode } from './codes.ts';
import { type Loss, type OutageSummary, possibleLoss } from './events.ts';
import { type Ailment, ailmentOf, thresholdOf } from './outage.ts';
import type { Draft, Plan } from './plan.ts';
import { areProbesProven, servingNode } from './roles.ts';
import type { Takeover } from './takeover.ts';
import { verdictOf, works } from './view.ts';
import { ailmentInWords } from './words.ts';

export interface Incident extends Omit<OutageSummary, 'ms' | 'loss'> {
  /** The last node whose failure has entered the history. */
  failed?: string;
  /** When the new active was seen to work with its addresses, which may be before its takeover is complete. */
  servedAt?: number;
  /** Known from the first promotion on. */
  loss?: Loss;
  /** A node that has acted as active meanwhile, though it was not told to. */
  secondActive?: string;
}

const FAILURE_CODES: Record<Ailment, EventCode> = {
  refused: 'active-refused',
  unhealthy: 'active-unhealthy',
  hung: 'active-hung',
  silent: 'active-unreachable',
  demoted: 'active-demoted',
};

/** Tells the history when the active fails, and when an outage ends without a takeover. */
export function trackIncident(plan: Plan): void {
  const { state, breadcrumb, view } = plan;
  // Its fence may be older than the outage.
  for (const { node, cause, proof } of Object.values(breadcrumb.fences))
    if (cause === 'rogue' && proof === undefined) noteSecondActive(plan, node);
  const active = servingNode(state);
  // A node that has just been promoted is expected to fail its probes for a while.
  if (active === undefined || breadcrumb.takeover?.step === 'verifying') return;
  const { incident } = state;
  // A planned move was called off, and the active kept its role throughout.
  if (incident?.planned && !incident.loss && !breadcrumb.takeover) delete state.incident;

  const ailment = ailmentOf(verdictOf(view, active));
  if (ailment && areProbesProven(plan, 'active')) noteFailure(plan, active, ailment);
  else if (state.incident && !breadcrumb.takeover && works(view, active)) noteRecovery(plan, active);
}

function noteFailure(plan: Plan, node: string, ailment: Ailment): void {
  const { state, view, wallTime } = plan;
  delete state.incident?.servedAt;
  if (state.incident?.failed === node) return;
  const { lastGoodAt, firstBadAt = Math.round(wallTime - thresholdOf(plan.spec, ailment)) } =
    verdictOf(view, node).lapse ?? {};
  const cause = `${node} ${ailmentInWords(view, node)}`;
  state.incident ??= { startedAt: lastGoodAt ?? firstBadAt, from: node, planned: false, cause };
  state.incident.failed = node;
  plan.record(FAILURE_CODES[ailment], `${cause}.`, { node, probes: { lastGoodAt, firstBadAt } });
}

function noteRecovery(plan: Plan, node: string): void {
  const hasStayed = plan.state.incident?.from === node;
  const loss: Loss = hasStayed
    ? {
        is: 'unknown',
        reason: `The role never left ${node}, so no data was lost unless its service lost some by itself.`,
      }
    : {
        is: 'unknown',
        reason: `Understudy cannot tell whether data was lost, since it did not promote ${node}.`,
      };
  const reason = hasStayed ? `${node} works again.` : `${node} has become the active without Understudy.`;
  plan.record('recovered', reason, { node, outage: endIncident(plan, node, loss) });
}

/** A takeover from an active that has not failed is an outage too. */
export function notePlannedOutage({ state, wallTime }: Plan, { from, cause }: Takeover, why: string): void {
  delete state.incident?.servedAt;
  if (from === undefined) return;
  const planned = cause === 'switchover' || cause === 'failover';
  state.incident ??= { startedAt: Math.round(wallTime), from, planned, cause: why };
}

/** The probes could show only that the node was out of reach. */
export function noteStoppedByOthers({ state: { incident } }: Draft, node: string, how: string): void {
  if (incident?.from === node && !incident.planned)
    incident.cause = `The instance of ${node} was ${how}, and not by Understudy`;
}

/** A promotion that came to nothing cost nothing. Where several nodes have served in one outage, the costliest counts. */
export function noteLoss({ state: { incident }, breadcrumb: { served } }: Draft, loss: Loss): void {
  if (!incident) return;
  const order: Loss['is'][] = ['none', 'unknown', 'possible'];
  const earlier = served === incident.from ? undefined : incident.loss;
  if (order.indexOf(loss.is) >= order.indexOf(earlier?.is ?? 'none')) incident.loss = loss;
  withdrawCleanResult(incident);
}

export function noteSecondActive({ state: { incident }, breadcrumb }: Draft, node: string): void {
  if (!incident || node === breadcrumb.takeover?.candidate.node) return;
  incident.secondActive ??= node;
  withdrawCleanResult(incident);
}

/** No comparison with the last active shows what a second one has accepted. */
function withdrawCleanResult(incident: Incident): void {
  const { loss, secondActive } = incident;
  if (loss?.is !== 'none' || secondActive === undefined) return;
  incident.loss = possibleLoss(`Whatever ${secondActive} accepted as a second active can be missing`);
}

export function noteServing({ state: { incident }, wallTime }: Draft): void {
  if (incident) incident.servedAt ??= Math.round(wallTime);
}

/** `otherwise` is the loss if nobody has been promoted. */
export function endIncident(
  { state, wallTime }: Draft,
  active: string,
  otherwise: Loss,
): OutageSummary | undefined {
  if (!state.incident) return undefined;
  const {
    startedAt,
    from,
    planned,
    cause,
    loss = otherwise,
    servedAt = Math.round(wallTime),
  } = state.incident;
  delete state.incident;
  if (active !== from) state.breadcrumb.movedAt = servedAt;
  return { startedAt, ms: Math.max(0, servedAt - startedAt), from, planned, cause, loss };
}
