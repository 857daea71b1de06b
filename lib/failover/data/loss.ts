/** Says how much data a promotion may cost, claiming no more than the evidence shows. */
import { leisurelyMs } from '../../health/settings.ts';
import { type Loss, possibleLoss } from '../state/events.ts';
import { isGentle } from '../state/fence.ts';
import type { Plan } from '../state/plan.ts';
import { synchronousStandby } from '../state/replication.ts';
import { electsItself } from '../state/settings.ts';
import type { Takeover } from '../state/takeover.ts';
import { seconds } from '../state/words.ts';
import {
  dataOf,
  hasLostData,
  isComparable,
  isIntact,
  isKnownCaughtUp,
  keepsCopies,
  lagOf,
  positionOf,
} from './copies.ts';
import { dataObstacle } from './obstacles.ts';

const none = (why: string): Loss => ({ is: 'none', reason: `No data was lost, since ${why}.` });
const unknown = (why: string): Loss => ({
  is: 'unknown',
  reason: `Understudy cannot tell whether data was lost, since ${why}.`,
});

/** To be asked just before the promotion, when the fences are proven and the positions are fresh. */
export function lossOf(plan: Plan, takeover: Takeover): Loss {
  const { spec, breadcrumb } = plan;
  const { node } = takeover.candidate;
  const last = breadcrumb.served;
  if (spec.volumes.length > 0) return lossOnVolumes(plan);
  if (node === last) return lossInPlace(plan, node);
  if (keepsCopies(spec) && last) return lossOnStandby(plan, takeover, last);
  return unknown(
    spec.traits.readiness === 'own' || electsItself(spec)
      ? 'the service looks after its own'
      : 'the group has no volume, and no probe that compares the nodes',
  );
}

export function lossInPromotion(node: string): Loss {
  return possibleLoss(`The position of ${node} went backward while it was being promoted`);
}

function lossOnVolumes({ state: { incident }, breadcrumb }: Plan): Loss {
  const from = incident?.from ?? 'the old active';
  const fence = breadcrumb.fences[from];
  // A gentle fence kills nothing, and a demotion ends by unmounting.
  return fence && isGentle(fence) && fence.attempts.demotion === 'done'
    ? none(`${from} shut its service down and unmounted the volumes`)
    : possibleLoss(
        `The volumes are the same, so only what ${from} had not yet written to disk can be missing`,
      );
}

/** The last active takes the role again, perhaps after its service has restarted. */
function lossInPlace({ view, spec, state }: Plan, node: string): Loss {
  const { restarted, wentDown, tried } = dataOf(view);
  if (tried)
    return possibleLoss(`${node} lacks whatever ${tried.join(' or ')} accepted while being promoted`);
  if (keepsCopies(spec) && hasLostData(view, node))
    return possibleLoss(`The service on ${node} restarted, and its position is lower than it was`);
  const hasKeptRunning = state.incident?.planned && !restarted?.[node] && !wentDown;
  // A service can come back empty between two probes, and only a position would show that.
  return hasKeptRunning && (!keepsCopies(spec) || isIntact(view, node))
    ? none(`the role went back to ${node}, which had only stepped down`)
    : unknown(`the role stayed on ${node}, whose service may have restarted`);
}

function lossOnStandby(plan: Plan, { candidate: { node }, cause }: Takeover, last: string): Loss {
  const { view, spec, breadcrumb } = plan;
  const doubt = dataObstacle(view, node);
  if (!doubt && node === synchronousStandby(plan))
    return none(`${node} was the synchronous standby, which holds every commit that ${last} acknowledged`);

  const lag = lagOf(view, node);
  const { restarted, wentDown, tried } = dataOf(view);
  // A position is final only if it was read after the fence, from a service that had kept running.
  const isFinal =
    breadcrumb.fences[last]?.proof === 'inactive' &&
    positionOf(view, last) !== undefined &&
    isComparable(view, last) &&
    !(restarted?.[last] ?? restarted?.[node] ?? wentDown ?? tried);
  if (lag === 0 && isFinal) return none(`${node} had reached the position at which ${last} stepped down`);
  if (lag && isFinal)
    return possibleLoss(`${node} was ${lag} short of the position at which ${last} stepped down`);
  if (cause === 'switchover' && spec.ready && !lag)
    return spec.position
      ? possibleLoss(
          `${node} had reached the last position seen of ${last}, which gave none after stepping down`,
        )
      : possibleLoss(
          `${node} was ready after ${last} had stepped down, so only the lag that its ready probe allows can be missing`,
        );
  if (doubt && lag === undefined) return possibleLoss(`${node} was promoted although ${doubt}`);

  const unseen = unseenWrites(plan, last);
  if (lag === 0)
    return possibleLoss(
      `${node} had all that ${last} was last seen to hold, so only the newest writes can be missing: those of ${unseen}`,
    );
  if (lag)
    return possibleLoss(
      `The position of ${node} was ${lag} short of the last one seen on ${last}. Newer writes can be missing too: those of ${unseen}`,
    );
  return spec.ready && isKnownCaughtUp(view, node)
    ? possibleLoss(
        `${node} was ready, so only the newest writes can be missing: the lag that its ready probe allows, and ${unseen} more`,
      )
    : unknown(`no ready or position probe showed how much ${node} had copied`);
}

/** For how long the last active may have taken writes that no probe has shown. A dead process takes none. */
function unseenWrites({ spec, state, breadcrumb, wallTime }: Plan, last: string): string {
  const betweenProbes = `up to about ${seconds(leisurelyMs(spec))}`;
  if (breadcrumb.fences[last]?.cause === 'refused' && !breadcrumb.data?.wasUnseen) return betweenProbes;
  const untilFenced = leisurelyMs(spec) + wallTime - (state.incident?.startedAt ?? wallTime);
  return `${betweenProbes} (or ${seconds(untilFenced)}, if ${last} went on writing until it was fenced)`;
}
