import { isFailure } from '../../health/detector.ts';
import { observedRole } from '../active/first-contact.ts';
import { findsActiveByItself, positionOf } from '../data/copies.ts';
import { dataObstacle, onlySynchronous } from '../data/obstacles.ts';
import { openFence } from '../fence/open.ts';
import { type Code, type Reason, reasonOf } from '../state/codes.ts';
import { needsHardFence, presumeInactive } from '../state/fence.ts';
import { inspectionOf } from '../state/inspection.ts';
import type { Operation, Request } from '../state/operator.ts';
import { ailmentOf } from '../state/outage.ts';
import type { Plan } from '../state/plan.ts';
import { synchronousStandby } from '../state/replication.ts';
import { servingNode } from '../state/roles.ts';
import { hasRoles } from '../state/settings.ts';
import { isAwake } from '../state/sleep.ts';
import { nodeNames, verdictOf } from '../state/view.ts';
import { conditionOf } from '../state/words.ts';
import { beginTakeover } from '../takeover/begin.ts';
import {
  candidates,
  channelObstacle,
  codedObstacle,
  type Leniency,
  obstacle,
  obstacles,
} from '../takeover/candidates.ts';
import { unconfirmedStandbys } from '../takeover/first-takeover.ts';
import { areLocatedSince, resourceOutOfReach, resourceTrouble } from '../takeover/resources.ts';
import { mayAwaitVerdict } from './fresh-verdict.ts';
import { rehearseVolumes } from './volumes.ts';
import { awaitAwake } from './wake.ts';

type OperationOf<Verb> = Omit<Extract<Operation, { verb: Verb }>, 'verb'>;

/** A planned move: everything is checked before anything is touched. */
export function switchover(
  plan: Plan,
  request: Request,
  operation: OperationOf<'switchover'>,
  drained?: string,
): void {
  const refuse = (code: Code, reason: string) => plan.answer(request, 'refused', code, reason);
  const active = servingNode(plan.state);
  const force = `\`understudy failover ${plan.group.name}\``;
  if (plan.breadcrumb.takeover) return refuse('busy', 'A takeover is already under way.');
  if (active === undefined)
    return refuse('no-active', `No node is active, so there is nothing to switch over; use ${force}.`);
  const mismatch = mismatchWith(plan, operation);
  if (mismatch) return refuse(mismatch.code, mismatch.text);

  const { health } = verdictOf(plan.view, active);
  if (isFailure(health))
    return refuse(
      'cannot-step-down',
      `${active} ${conditionOf(plan.view, active)}, so it cannot step down; use ${force}.`,
    );
  const rehearsal = rehearseVolumes(plan, request);
  if ('reason' in rehearsal) return refuse('volume-unavailable', rehearsal.reason);
  if (rehearsal.is === 'under-way') return;
  const candidate = choose(plan, request, operation.to, { asked: true });
  if (candidate === undefined || (!operation.dryRun && !awaitAwake(plan, request, candidate))) return;
  const isLocated = areLocatedSince(plan, request.acceptedAt ?? 0);
  const trouble = !isLocated && !mayAwaitVerdict(plan, request) && resourceTrouble(plan);
  if (trouble)
    return refuse(
      'check-address',
      `The addresses could not be moved, since looking them up fails (${trouble}).`,
    );
  if (!areCheckedAfresh(plan, request, [active, candidate]) || !isLocated) return;
  const stranded = resourceOutOfReach(plan);
  if (stranded) return refuse('free-address', `Clients would not reach the new active: ${stranded}.`);
  const unreachable = channelObstacle(plan.view, active);
  if (unreachable)
    return refuse('cannot-step-down', `${active} cannot be asked to step down: ${unreachable}.`);
  const doubt = doubtOfMove(plan, active, candidate);
  if (doubt && mayAwaitVerdict(plan, request)) return;
  if (doubt) return refuse('data-in-doubt', `${doubt}; ${force} moves the role regardless.`);
  if (operation.dryRun)
    return plan.answer(
      request,
      'done',
      'would-go-ahead',
      `A switchover from ${active} to ${candidate} would go ahead.`,
    );

  const when = operation.at === undefined ? '' : ' at this time';
  const asked = drained ? `to drain ${drained}` : `for a switchover${when}`;
  delete plan.state.operator.request;
  beginTakeover(plan, {
    candidate,
    cause: 'switchover',
    why: request.why ?? `${request.by} asked ${asked}`,
    fenceCause: needsHardFence(plan.spec) ? 'planned' : 'gentle',
    request: { id: request.id, by: request.by, to: operation.to, drain: drained },
  });
}

/** A planned move is to lose nothing, so it begins only if that could be shown. */
function doubtOfMove({ spec, view }: Plan, active: string, candidate: string): string | undefined {
  // It may have restarted, and a rollback would then take it for the node with the data.
  if (spec.role && verdictOf(view, active).role !== 'active') return `${active} is not seen to act as active`;
  const rival = nodeNames(view).find(
    (node) => node !== active && node !== candidate && verdictOf(view, node).seenActive,
  );
  if (rival && findsActiveByItself(spec))
    return `${rival} acts as active too, and ${candidate} may be copying from it`;
  const unread = spec.position && [active, candidate].find((node) => positionOf(view, node) === undefined);
  return unread && `${unread} gives no position, so nothing could show that ${candidate} has caught up`;
}

/** A forced move: the old active is fenced by whatever it takes. It also names the active when nothing else can. */
export function failover(plan: Plan, request: Request, operation: OperationOf<'failover'>): void {
  const { breadcrumb, view } = plan;
  const refuse = (code: Code, reason: string) => plan.answer(request, 'refused', code, reason);
  const { takeover } = breadcrumb;
  const overrulesData = takeover?.step === 'comparing' && operation.allowNotReady;
  if (
    takeover &&
    !overrulesData &&
    (operation.to === undefined || operation.to === takeover.candidate.node)
  ) {
    return refuse('busy', `A takeover by ${takeover.candidate.node} is already under way.`);
  }
  const active = servingNode(plan.state);
  // An active that has turned into a standby may be named, so that it is promoted again. A new watcher takes a moment
  // to see that.
  const namedRole = active !== undefined && operation.to === active ? verdictOf(view, active).role : 'active';
  if (namedRole === undefined && plan.spec.role && mayAwaitVerdict(plan, request)) return;
  const isReinstated = namedRole === 'standby';
  const mismatch = mismatchWith(plan, isReinstated ? { from: operation.from } : operation);
  if (mismatch) return refuse(mismatch.code, mismatch.text);
  const mayWork = active !== undefined && ailmentOf(verdictOf(view, active)) === undefined;
  const rehearsal = mayWork ? rehearseVolumes(plan, request) : undefined;
  if (rehearsal?.is === 'failed') return refuse('volume-unavailable', rehearsal.reason);
  if (rehearsal?.is === 'under-way') return;
  if (breadcrumb.table === undefined && operation.to === undefined)
    return refuse('name-active', 'Understudy does not know yet which node is active; name one with --to.');

  if (breadcrumb.table === undefined && nodeNames(view).some((node) => !inspectionOf(view, node)?.at)) return;

  const isActing =
    operation.to !== undefined && verdictOf(view, operation.to).role === 'active' && active === undefined;
  // With nothing on record, an operator who names a node vouches for its data, unless the `ready` probe denies it.
  const isTakenOnTrust =
    breadcrumb.table === undefined && (!plan.spec.ready || verdictOf(view, operation.to ?? '').ready);
  const allowNotReady = operation.allowNotReady === true || isActing || isTakenOnTrust === true;
  // Unlike a switchover, this may kill the active before it has handed everything over.
  const synchronous =
    allowNotReady || isReinstated || active === undefined ? undefined : synchronousStandby(plan);
  // If the active has failed, no switchover is possible, and `choose` says what is.
  if (mayWork && synchronous !== undefined && (operation.to ?? synchronous) !== synchronous) {
    const instead = `understudy switchover ${plan.group.name} --to ${operation.to}`;
    return refuse(
      'data-in-doubt',
      `${operation.to} cannot take over: ${onlySynchronous(synchronous)}; \`${instead}\` lets it catch up first.`,
    );
  }
  const candidate = choose(plan, request, operation.to ?? synchronous, {
    asked: true,
    allowNotReady,
    named: operation.to !== undefined,
  });
  if (candidate === undefined || !awaitAwake(plan, request, candidate)) return;

  if (breadcrumb.table === undefined) {
    breadcrumb.table = view.table;
    // A closed port may be a mistyped one, so the guard must say that no unit runs. A service with commands is demoted
    // as a precaution instead.
    const unasked = plan.spec.traits.roleEvidence === 'probes' ? [] : unconfirmedStandbys(plan);
    for (const node of nodeNames(view)) {
      const fence = breadcrumb.fences[node];
      if (node === candidate) continue;
      if (observedRole(plan, node) !== 'standby' || unasked.includes(node))
        openFence(plan, plan.nodeRef(node), 'doubt');
      else if (fence) presumeInactive(fence);
    }
  }
  delete plan.state.operator.request;
  breadcrumb.failovers = [];
  const health = active === undefined ? 'unknown' : verdictOf(view, active).health;
  beginTakeover(plan, {
    candidate,
    cause: 'failover',
    why: `${request.by} asked for a failover`,
    fenceCause: isFailure(health) ? health : 'operator',
    request: { id: request.id, by: request.by, to: operation.to },
    forced: allowNotReady || undefined,
  });
}

export function drain(plan: Plan, request: Request, node: string): void {
  const { active, takeover } = plan.breadcrumb;
  if (node === servingNode(plan.state)) return switchover(plan, request, {}, node);
  if (takeover && [takeover.candidate.node, takeover.from, active?.node].includes(node)) {
    return plan.answer(request, 'refused', 'busy', `${node} is part of a takeover that is under way.`);
  }
  if (verdictOf(plan.view, node).seenActive)
    return plan.answer(request, 'refused', 'node-is-active', `${node} acts as active.`);
  plan.state.operator.drained[node] = request.by;
  plan.answer(request, 'done', 'drained', `${node} is drained and will not be promoted.`);
}

function mismatchWith(
  { state, view }: Plan,
  { from, to }: { from?: string; to?: string },
): Reason | undefined {
  const active = servingNode(state);
  if (from !== undefined && from !== active)
    return reasonOf('active-changed', `${from} is no longer active${active ? `; ${active} is` : ''}.`);
  if (to === undefined || to !== active) return undefined;
  return reasonOf(
    'node-is-active',
    isFailure(verdictOf(view, to).health)
      ? `${to} is the active on record, but ${conditionOf(view, to)}; mend its service, or name another node.`
      : `${to} is already active.`,
  );
}

/** Returns the node to move to. Otherwise the request has been refused, or is to wait a moment. */
function choose(
  plan: Plan,
  request: Request,
  to: string | undefined,
  leniency: Leniency,
): string | undefined {
  const { view } = plan;
  const candidate =
    to === undefined ? candidates(view, leniency)[0] : obstacle(view, to, leniency) ? undefined : to;
  if (candidate !== undefined || mayAwaitVerdict(plan, request)) return candidate;

  const own = to === undefined ? undefined : codedObstacle(view, to, leniency);
  const reason = own
    ? `${to} cannot take over: ${own.text}`
    : `No standby can take over (${obstacles(view, leniency)})`;
  plan.answer(request, 'refused', own?.code ?? 'no-standby', `${reason}${offerToForce(plan, to, leniency)}.`);
  return undefined;
}

/** If only doubt about the data stands in the way, the end of a sentence that says how to overrule it. */
function offerToForce({ view, group }: Plan, to: string | undefined, leniency: Leniency): string {
  const inDoubt = (named: boolean) => {
    const forced = { ...leniency, allowNotReady: true, named };
    const nodes = to === undefined ? candidates(view, forced) : [to];
    return nodes.find((node) => !obstacle(view, node, forced) && dataObstacle(view, node));
  };
  const isUnnamed = to === undefined && inDoubt(false) !== undefined;
  const node = inDoubt(true);
  const command = `understudy failover ${group.name}${isUnnamed ? '' : ` --to ${node}`} --allow-not-ready`;
  return node ? `; \`${command}\` accepts the loss of data` : '';
}

function areCheckedAfresh(plan: Plan, request: Request, nodes: string[]): boolean {
  if (!hasRoles(plan.spec)) return true;
  const unchecked = nodes.filter(
    (node) => isAwake(plan, node) && (inspectionOf(plan.view, node)?.at ?? -1) < (request.acceptedAt ?? 0),
  );
  for (const node of unchecked) plan.start({ kind: 'inspect', ...plan.nodeRef(node) });
  return unchecked.length === 0;
}
