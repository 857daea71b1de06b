/** What the routine looks at a node, through EC2 and SSM, have found. */
import type { InstanceFacts, Notice } from '../../base/cloud.ts';
import { HOUR } from '../../base/time.ts';
import type { Fence } from './fence.ts';
import type { Draft } from './plan.ts';
import type { GroupSettings } from './settings.ts';
import type { NodeRef, Stamp } from './state.ts';
import { isCurrent, type Situation, verdictOf } from './view.ts';

/** The latest routine look at a node, through EC2 and SSM. */
export interface Inspection {
  instanceId: string;
  at: Stamp;
  /** When its guard last replied. Cleared when it fails to. */
  answeredAt?: Stamp;
  boot?: string;
  running?: boolean;
  /** Those of its guard's notes that a decision depends on. */
  notes?: string[];
  /** The epoch of the active that it was last told of, so that it has the group's addresses or not. */
  toldOf?: number;
  /** The version of the group whose checks it was last sent, and when that first ended. */
  checks?: { version: string; at: Stamp };
  stopped?: boolean;
  quarantined?: boolean;
  /** When it was seen to be out of quarantine again. An inspection that began earlier may say otherwise. */
  freedAt?: Stamp;
  /** Where the nodes elect themselves: the name under which its present process would hold the role. */
  seat?: string;
  /** How often its dead service has been started since it was last healthy, and when last. */
  revival?: { count: number; at: Stamp };
  /**
   * When its service last had to be killed for acting as a second active or on an operator's word, or outlived a kill.
   */
  killedAt?: Stamp;
  spotRequestId?: string;
  /** What a stop would destroy, as a clause. */
  stopHazard?: string;
  interruption?: NoticeCheck;
  maintenance?: NoticeCheck;
  /** Its own security groups as last seen, by interface. Never the quarantine group. */
  groups?: Record<string, string[]>;
}

export const NOTICE_KINDS = ['interruption', 'maintenance'] as const;

export type NoticeKind = (typeof NOTICE_KINDS)[number];

/** Until then an operator may choose a better time, or have EC2 choose another. */
const IMMINENT_MS = HOUR;

/** The latest look for one kind of notice. */
export interface NoticeCheck {
  triedAt: Stamp;
  notice?: Notice & { seenAt: Stamp };
}

/** The most pressing first. */
export function noticesIn(inspection: Inspection | undefined): NonNullable<NoticeCheck['notice']>[] {
  return NOTICE_KINDS.flatMap((kind) => inspection?.[kind]?.notice ?? []);
}

export function imminentNotice(inspection: Inspection | undefined, wallTime: number): NoticeCheck['notice'] {
  return noticesIn(inspection).find(({ from = 0 }) => wallTime >= from - IMMINENT_MS);
}

/** Whether the node does not answer, and EC2 last said that its instance was stopped. */
export function isSeenStopped(situation: Situation, node: string): boolean {
  return verdictOf(situation, node).health === 'silent' && inspectionOf(situation, node)?.stopped === true;
}

/** Whether a rejoining node's instance is stopped, and no group's fence will start it. */
export function needsStart(situation: Situation, { node, instanceId, phase, undo }: Fence): boolean {
  const isOrphaned = phase === 'rejoining' && !undo?.stop && !situation.neighbours(instanceId).fencing;
  return isOrphaned && isSeenStopped(situation, node);
}

export function inspectionOf(
  situation: Pick<Situation, 'group' | 'state'>,
  node: string,
): Inspection | undefined {
  const inspection = situation.state.inspections[node];
  return inspection && isCurrent(situation, node, inspection) ? inspection : undefined;
}

/** The same, if a result is about the instance that bears the node's name now. */
export function inspectionAbout(draft: Draft, target: NodeRef): Inspection | undefined {
  return isCurrent(draft, target.node, target) ? inspectionOf(draft, target.node) : undefined;
}

export function noteInstance({ group }: Draft, inspection: Inspection, facts: InstanceFacts): void {
  inspection.stopped = facts.state === 'stopped' || facts.state === 'terminated' || undefined;
  inspection.quarantined = isQuarantined(group, facts) || undefined;
  inspection.groups = ownGroups(group, facts, inspection.groups);
  inspection.spotRequestId = facts.spotRequestId;
  inspection.stopHazard = facts.stopHazard;
}

type Groups = InstanceFacts['groups'];

/** Whether any interface is in a quarantine, whichever controller's. */
export function isQuarantined(group: GroupSettings, facts: InstanceFacts): boolean {
  return Object.values(facts.groups).some((ids) => hasQuarantine(group, facts, ids));
}

export function isInAnothersQuarantine(group: GroupSettings, facts: InstanceFacts): boolean {
  return facts.quarantines?.some((id) => id !== group.quarantineGroupId) ?? false;
}

/** A quarantine is never taken for an interface's own group; with nothing to fall back on, its list is empty. */
export function ownGroups(group: GroupSettings, facts: InstanceFacts, known: Groups | undefined): Groups {
  return Object.fromEntries(
    Object.entries(facts.groups).map(([id, ids]) => [
      id,
      hasQuarantine(group, facts, ids) ? (known?.[id] ?? []) : ids,
    ]),
  );
}

function hasQuarantine(group: GroupSettings, facts: InstanceFacts, ids: string[]): boolean {
  return ids.some((id) => id === group.quarantineGroupId || facts.quarantines?.includes(id));
}
