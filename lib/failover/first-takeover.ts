/** Until some node is known to have served, the table vouches for nothing and the probes may be mistyped. */
import { checkupOf } from './candidates.ts';
import { areProbesProven } from '../core/roles.ts';
import { SECOND } from '../core/time.ts';
import { nodeNames, verdictOf } from '../core/view.ts';
import { openFence } from './fences.ts';
import type { Plan } from './plan.ts';

/** No fencing token may be given twice, and the guards that know of later ones may be gone for good. */
export function outrankLostEpochs({ breadcrumb, view }: Plan): void {
  breadcrumb.epoch = Math.max(breadcrumb.epoch, Math.floor(view.wallTime / SECOND));
}

export function hasUnaskedGuard({ spec, view }: Plan): boolean {
  return spec.service !== undefined && nodeNames(view).some((node) => !checkupOf(view, node)?.answeredAt);
}

/** The nodes that must answer through SSM before one is elected, since a probe alone says that they are inactive. */
export function unwitnessedStandbys(plan: Plan): string[] {
  const { view, spec } = plan;
  const listsUnits = spec.service?.systemd ?? spec.service?.set;
  return nodeNames(view).filter((node) => {
    const checkup = checkupOf(view, node);
    if (checkup?.stopped) return false;
    return listsUnits ? checkup?.running === undefined : mayHideItsRole(plan, node) && !checkup?.answeredAt;
  });
}

/** A demotion does nothing to a true standby, and keeps a wrong probe from giving two actives. */
export function demoteAsPrecaution(plan: Plan, candidate: string): void {
  for (const node of nodeNames(plan.view)) {
    if (node === candidate || plan.breadcrumb.fences[node] || !mayHideItsRole(plan, node)) continue;
    const fence = openFence(plan, plan.member(node), 'gentle');
    if (fence) fence.isPrecaution = true;
    plan.record(
      'fence',
      `No active has passed these probes yet, so ${node} is demoted in case they are wrong.`,
      {
        node,
      },
    );
  }
}

export function mayHideItsRole(plan: Plan, node: string): boolean {
  return (
    plan.spec.service?.commands !== undefined &&
    !areProbesProven(plan, 'active') &&
    verdictOf(plan.view, node).role === 'standby'
  );
}
