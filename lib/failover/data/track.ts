/** Keeps the record of the copies in step with what the watchers see. */
import { leisurelyMs } from '../../health/settings.ts';
import type { Data } from '../state/copies.ts';
import type { Plan } from '../state/plan.ts';
import { takesOrders } from '../state/replication.ts';
import { areProbesProven, servingNode } from '../state/roles.ts';
import { managesReplication } from '../state/settings.ts';
import { isCurrent, nodeNames, verdictOf, works } from '../state/view.ts';
import { besideActive } from './beside-active.ts';
import { noteWhoIsCaughtUp, noteWhoIsOutOfStep } from './caught-up.ts';
import { dataOf, keepsCopies, setCopy, strayActives } from './copies.ts';
import { noteRestarts, noteReturns } from './restarts.ts';
import { noteNeverPromoted } from './tried.ts';
import { noteOtherWriters, noteWriter } from './writers.ts';

export function trackData(plan: Plan): void {
  const { breadcrumb, view } = plan;
  if (!keepsCopies(plan.spec)) {
    delete breadcrumb.data;
    return;
  }
  const data = (breadcrumb.data = dataOf(view));
  for (const [node, copy] of Object.entries(data.copies)) {
    if (isCurrent(view, node, copy)) continue;
    delete data.copies[node];
    if (breadcrumb.served === node) breadcrumb.served = '';
  }
  const { served, table } = breadcrumb;
  if (table === undefined || served === undefined) return;

  noteOtherWriters(plan);
  noteNeverPromoted(plan, data);
  const isAtWork = managesReplication(plan.spec) ? takesOrders(view, served) : works(view, served);
  if (served === servingNode(plan.state) && isAtWork) return noteActiveWorks(plan, data, served);
  const { health, unread } = verdictOf(view, served);
  if (plan.spec.position && (unread || health === 'silent' || health === 'hung')) data.wasUnseen = true;
  if (data.owed !== undefined && health === 'refused') data.wentDown = true;
  // A standby can show that it copies the active only while that works, so its time to do so begins again.
  for (const copy of Object.values(data.copies))
    if (copy.is === 'diverged' && copy.seemingLead !== undefined) delete copy.awaitedSince;
  noteRestarts(plan, served);
  for (const node of nodeNames(view))
    if (node !== served && verdictOf(view, node).fellBack) (data.restarted ??= {})[node] = 'fell-back';
  noteReturns(plan, served);
  noteWhoIsOutOfStep(plan, data, served);
  noteWhoIsCaughtUp(plan, served);
}

function noteActiveWorks(plan: Plan, data: Data, active: string): void {
  delete data.reached;
  delete data.wasUnseen;
  delete data.owed;
  delete data.wentDown;
  delete data.restarted;
  delete data.outOfStep;
  if (data.seenActive && areProbesProven(plan, 'standby')) {
    for (const node of nodeNames(plan.view))
      if (strayActives(plan.view).includes(node)) noteWriter(plan, data, node);
    delete data.seenActive;
  }
  // It has been probed since the pause ended, so no later restart belongs to that.
  const { operator } = plan.state;
  if (plan.view.wallTime > (operator.resumedAt ?? Infinity) + leisurelyMs(plan.spec))
    delete operator.resumedAt;
  for (const node of nodeNames(plan.view)) {
    const standing = node === active ? undefined : besideActive(plan, node, active);
    if (standing) setCopy(plan, node, standing);
  }
}
