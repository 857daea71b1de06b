/**
 * Every reason has a code, which scripts go by, and a sentence, which people read. A sentence may be reworded in any
 * release, but a code is never renamed or given another meaning.
 */
import type { GroupEvent } from './events.ts';

/** What can happen to a group, by the kind of event that its history shows. */
const EVENTS = {
  adopted: { adopted: 'A node was found to be active already, and was left as it is.' },
  failure: {
    'active-refused': 'The active refuses connections.',
    'active-unhealthy': 'The active answers its health probe with a failure.',
    'active-hung': 'The active accepts connections without answering.',
    'active-unreachable': 'The active cannot be reached.',
    'active-demoted': 'The active has turned into a standby by itself.',
  },
  recovery: { recovered: 'The group has a working active again, without a takeover.' },
  takeover: {
    'takeover-began': 'Understudy has begun to make a node the active.',
    'restart-began': "Understudy has begun to restart the active's service where it is.",
    'takeover-redirected': 'Another node holds more data, so it is being made the active instead.',
  },
  fence: {
    'fence-requested': 'An operator has asked for a node to be fenced.',
    'fence-precaution': 'A standby is being demoted in case the probes are wrong.',
    'fence-precaution-failed': 'That demotion failed, which stops nothing.',
    'fence-for-volume': 'A node is being fenced because a volume is attached to it.',
    'fence-relocation': 'A lost active is being stopped and started, which moves it to another host.',
    'fence-command-began': 'Your fencing command is being run.',
    'fence-command-failed': 'Your fencing command has failed.',
    'fence-isolating': 'An instance is being put into the quarantine security group.',
    'fence-stopping': 'An instance is being stopped.',
    'fence-unit-held': 'A systemd unit is being kept stopped, so that it cannot come back as active.',
    'fence-claim-cleared': "A dead node's claim in the service's own election has been removed.",
    'fence-proved-demotion': 'The service on a node has stepped down or is dead.',
    'fence-proved-replication': 'The old active can commit nothing without its synchronous standby.',
    'fence-proved-lease': "The agent has demoted its node, or the node's lease has run out.",
    'fence-proved-command': 'Your fencing command has made a node inactive.',
    'fence-proved-isolation': 'EC2 has put an instance into the quarantine security group.',
    'fence-proved-stop': 'EC2 confirms that an instance is stopped or terminated.',
  },
  volume: { 'volume-moving': 'A volume is being detached, attached or failed over.' },
  promotion: {
    'promotion-began': 'A node is being promoted.',
    'election-won': "A node has won the service's own election.",
  },
  address: { 'address-moved': 'An address has arrived on the new active.' },
  settled: { 'takeover-complete': 'The new active works, and has its addresses.' },
  abandoned: {
    'takeover-failed': 'Understudy has given up making a node the active.',
    'takeover-called-off': 'A takeover or a restart turned out not to be needed, or not to be possible.',
  },
  rejoin: {
    'rejoin-requested': 'An operator has asked for a node to rejoin.',
    'rejoin-starting': 'An instance that Understudy stopped is being started.',
    'rejoin-news': 'The rejoin command has something to report, such as where it kept the old data.',
    rejoined: 'A node is no longer fenced.',
    following: 'A standby now copies from the active.',
    'cannot-follow': 'A standby cannot copy from the active as it is.',
    'service-started': 'A dead service on a standby has been started.',
    'service-start-failed': 'A dead service on a standby could not be started.',
  },
  standby: {
    'standby-starting': 'A stopped standby is being started.',
    'standby-started-by-hand': 'Someone else has started a stopped standby.',
    'standby-booted': 'A standby has booted, and answers.',
    'standby-start-failed': 'A standby could not be started, or did not answer in time.',
    'standby-stopping': 'A standby is not needed, and is being stopped.',
    'standby-left-running': 'A standby cannot be stopped, or is not fit to be.',
  },
  repair: {
    'second-active': 'A second node acts as active, and is being demoted.',
    'hung-standby': 'A standby hangs and might win an election unseen, so it is being killed.',
    'address-repair': 'An address is not on the active, and is being moved there.',
  },
  notice: {
    'record-outdated': "Understudy's table is older than the nodes, so they are being asked who is active.",
    'instance-left': 'A fenced instance has been taken out of the group.',
    'instance-notice': 'EC2 has announced an interruption of an instance, or maintenance.',
    'pause-ended': 'A pause has run out.',
    'synchronous-standby': 'A standby has become the synchronous standby.',
    'synchronous-standby-lost': 'A standby is no longer the synchronous standby.',
    'followers-informed': 'Every follower knows which node is active.',
    'followers-uninformed': 'Some followers could not be told which node is active.',
    'hook-failed': 'A hook has failed or has not reached its node.',
    'hook-ran': 'A hook that had failed has now run.',
  },
} satisfies Partial<Record<GroupEvent['kind'], Record<string, string>>>;

/** What an operator can be asked to do. Each is the code of the reason too. */
const NEEDS = {
  'name-active': 'Understudy cannot tell which node should be active, so you must name one.',
  'check-probes': 'The probes cannot run or have never passed, so you must check their settings.',
  'confirm-fenced': 'Nothing can prove that a node is down, so you must confirm it.',
  fence: 'A node acts as active and is being left alone, so you must fence it.',
  rejoin: 'A node waits for your word before it rejoins, since that may overwrite its data.',
  'accept-loss': 'Promoting a standby may lose data, so you must accept that or repair the active.',
  'repair-agent': "A node's SSM agent does not answer.",
  'repair-demote': "A node's demote command fails.",
  'repair-follow': "A node's follow command fails.",
  'repair-rejoin': "A node's rejoin command fails.",
  'repair-replication': 'The active cannot be told which standby to wait for.',
  'start-instance': 'An instance is stopped and Understudy will not start it, so that is for you to do.',
  'replace-instance': 'An instance is terminated, so you must deploy a new one.',
  'restore-node': 'A deploy has taken the active out of the group.',
  'leave-quarantine': 'A node is in the quarantine security group, and needs its own groups back.',
  'free-address': 'Something outside the group has one of its addresses.',
  'check-address': 'AWS keeps refusing to look an address up or to move it.',
  'free-volume': 'An instance outside the group has one of its volumes.',
  'check-volume': 'A volume is stuck, or is not on the active.',
  resume: 'Understudy has stopped acting on the group until you resume it.',
};

/** How a group stands, and what Understudy is waiting for. */
const STATES = {
  'not-watched': 'No watcher has looked at the group yet.',
  unrecorded: 'An earlier release wrote the reason, and gave it no code.',
  'first-look': 'The watchers are finding out which node is active.',
  protected: 'A node is active, and a standby can take over.',
  'no-standby': 'No standby can take over.',
  'active-unjudged': 'No watcher can tell whether the active works.',
  'held-by-pause': 'Nothing is done automatically, since the group is paused.',
  'held-by-mode': 'Nothing is done automatically, since the group is in manual or observe mode.',
  'held-by-flapping': 'A failover is held back, since there have been too many.',
  released: 'Understudy has let go of the group.',
  halted: 'Understudy has stopped acting on the group, since its next step would have been unsafe.',
  'awaiting-shard': 'A deploy has parted the group from another that shares an instance with it.',
  'awaiting-ssm': "Understudy is waiting for a node's SSM agent.",
  'awaiting-recovery': 'The active is being given time to recover.',
  'awaiting-standby': 'Understudy is waiting for a standby to boot or to answer.',
  'awaiting-election': 'Understudy is waiting for the service to elect an active.',
  'awaiting-late-call': 'An earlier call or command could still take effect, so Understudy is waiting.',
  'awaiting-catch-up': 'Understudy is waiting for a standby to catch up.',
  fencing: 'A node is being fenced.',
  'checking-nodes': 'The nodes are being probed afresh.',
  comparing: "The nodes' positions are being compared.",
  restarting: "The active's service is being restarted.",
  promoting: 'A node is being promoted.',
  verifying: 'A node has been promoted, and its probes have yet to pass.',
  'moving-addresses': 'The addresses are being moved.',
  'moving-volumes': 'The volumes are being moved.',
};

/** What keeps one node from taking over. */
const OBSTACLES = {
  'not-in-group': 'The node is not in the group.',
  'priority-zero': "The node's priority is 0.",
  drained: 'The node is drained.',
  fenced: 'The node is fenced, is being fenced, or is rejoining.',
  'shared-instance': 'Another group is fencing the same instance.',
  unhealthy: 'The node does not pass its health probe.',
  unprepared: 'The node cannot be reached through SSM, or lacks something that its service needs.',
  'cannot-start': 'The node is a stopped standby that could not be started.',
  'volume-unavailable': 'A volume cannot be given to the node.',
  'data-in-doubt': 'The node may lack data.',
  'probe-error': "One of the node's probes cannot run.",
  'promotion-failed': "The node's last promotion failed.",
};

/** What a request can come to, besides the above. */
const ANSWERS = {
  'awaiting-watcher': 'No watcher has taken the request up yet.',
  'awaiting-release': 'The group is being made ready to do without Understudy.',
  scheduled: 'The switchover is scheduled.',
  cancelled: 'The scheduled switchover is cancelled.',
  paused: 'The group is paused.',
  resumed: 'The group is resumed.',
  undrained: 'The node is no longer drained.',
  forgotten: 'The record of the node is dropped.',
  awake: 'The standby has booted, answers and has the service.',
  'would-go-ahead': 'A dry run found nothing in the way.',
  'fence-proved-operator': 'An operator has confirmed that a node is down.',
  'nothing-to-do': 'Things are as the request wants them already.',
  'not-applicable': 'The request does not apply to this node or group as it is now.',
  busy: 'A takeover or another request is under way.',
  expired: 'The time for the request has passed.',
  overtaken: 'Something else has happened in place of what was asked.',
  'no-active': 'The request needs an active, and there is none.',
  'active-changed': 'The node that `--from` names is not the active.',
  'node-is-active': 'The node is active, or acts as active.',
  'cannot-step-down': 'The active has failed or cannot be reached, so only a failover can replace it.',
  'release-failed': 'The group could not be made ready to do without Understudy.',
};

type Events = typeof EVENTS;
export type EventCode = { [Kind in keyof Events]: keyof Events[Kind] }[keyof Events];
export type NeedCode = keyof typeof NEEDS;
export type Code = EventCode | NeedCode | keyof (typeof STATES & typeof OBSTACLES & typeof ANSWERS);

export const NEED_CODES = Object.keys(NEEDS) as NeedCode[];

export const KIND_OF = Object.fromEntries(
  Object.entries(EVENTS).flatMap(([kind, codes]) => Object.keys(codes).map((code) => [code, kind])),
) as Record<EventCode, GroupEvent['kind']>;

/** What each code means, by what it is mostly about. */
export const CODES_BY_TOPIC = {
  'How a group stands': STATES,
  'What an operator must do': NEEDS,
  'What keeps a node from taking over': OBSTACLES,
  'What has happened': Object.fromEntries(Object.values(EVENTS).flatMap((codes) => Object.entries(codes))),
  'What a request came to': ANSWERS,
} satisfies Record<string, Record<string, string>>;

/** A sentence or a clause, with its code. */
export interface Reason {
  code: Code;
  text: string;
}

/** Undefined if there is no text, so that reasons can be tried in turn with `??`. */
export function reasonOf(code: Code, text: string): Reason;
export function reasonOf(code: Code, text: string | undefined): Reason | undefined;
export function reasonOf(code: Code, text: string | undefined): Reason | undefined {
  return text === undefined ? undefined : { code, text };
}
