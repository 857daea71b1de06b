import { FIRST_INTERFACE_SEED } from '../interfaces.ts';
import { FIRST_SERVER_SEED } from '../single-server.ts';
import { FIRST_DATABASE_SEED } from '../swarm.ts';
import { RARE_MUTANTS } from './rare.ts';

/** Text that occurs exactly once in a file, and what replaces it. */
export type Patch = [file: string, text: string, replacement: string];

/** A test file, and part of the title of a test in it. */
export type Scenario = [file: string, title: string];

export interface Mutant {
  /** The rule that it breaks. */
  rule: string;
  patches: Patch[];
  /** For a rule that matters in a situation which seeds seldom draw. */
  scenario?: Scenario;
  /** Where its search begins, unless the command line says. */
  firstSeed?: number;
}

/** The simulator runs a model of guard.sh, and guard.test.ts holds the two together. */
const GUARD = 'test/sim/world/guard.ts';
const OPEN = 'lib/failover/fence/open.ts';
const ISOLATE = 'lib/failover/fence/isolate.ts';
const STOP = 'lib/failover/fence/stop.ts';
const STAGES = 'lib/failover/rejoin/stages.ts';
const REPLACE = 'lib/failover/active/replace.ts';
const FIRST_CONTACT = 'lib/failover/active/first-contact.ts';
const COPIES = 'lib/failover/data/copies.ts';
const OBSTACLES = 'lib/failover/data/obstacles.ts';
const COMPARE = 'lib/failover/takeover/compare.ts';
const TRACK = 'lib/failover/data/track.ts';
const WRITERS = 'lib/failover/data/writers.ts';
const BESIDE_ACTIVE = 'lib/failover/data/beside-active.ts';
const CAUGHT_UP = 'lib/failover/data/caught-up.ts';
const SUCCESSION = 'lib/failover/data/succession.ts';

const LATE_CALLS = 'lib/failover/state/late-calls.ts';
const ORDERS = 'lib/failover/upkeep/replication.ts';

const mutant = (rule: string, ...patches: Patch[]): Mutant => ({ rule, patches });
const ofDatabases = (rule: string, ...patches: Patch[]): Mutant => ({
  rule,
  patches,
  firstSeed: FIRST_DATABASE_SEED,
});
const ofServers = (rule: string, ...patches: Patch[]): Mutant => ({
  rule,
  patches,
  firstSeed: FIRST_SERVER_SEED,
});
const ofInterfaces = (rule: string, ...patches: Patch[]): Mutant => ({
  rule,
  patches,
  firstSeed: FIRST_INTERFACE_SEED,
});

export const MUTANTS: Record<string, Mutant> = {
  // One active.
  'guard-epoch': mutant('The guard refuses an older epoch', [GUARD, 'epoch < held.epoch ||', '']),
  'boot-token': mutant('A promotion is void after a reboot', [
    GUARD,
    'NEEDS_BOOT.includes(action) && boot !== this.#boot',
    'false',
  ]),
  'conditional-write': mutant('A step is recorded only if nobody has written since', [
    'lib/store/dynamodb.ts',
    'Item: encode(item),\n      ...condition(expected)',
    "Item: encode(item), ...(item.sort !== 'state' && condition(expected))",
  ]),
  'demote-before-restore': mutant('A node is demoted before it gets its network back', [
    STAGES,
    'if (!hasStoodDown(plan, fence))',
    `if (undo?.isolation && undo.isolation !== 'undone') return { name: 'restoring-network', undo };
     if (!hasStoodDown(plan, fence))`,
  ]),
  'late-calls': mutant('A node is no candidate while an EC2 call about it could land', [
    'lib/base/cloud.ts',
    'LATE_CALL_MS = 5 * MINUTE',
    'LATE_CALL_MS = 0',
  ]),
  'stop-proof': mutant('A stop proves nothing until the instance is stopped', [
    STOP,
    "if (state === 'stopped') proveDown(draft, fence, state)",
    "proveDown(draft, fence, 'stopped')",
  ]),
  'isolation-proof': mutant('Isolation does not prove a node inactive', [
    ISOLATE,
    "prove(fence, 'isolated')",
    "prove(fence, 'inactive')",
  ]),
  'failed-promotion': mutant('A node whose promotion failed is fenced', [
    'lib/failover/takeover/begin.ts',
    "openFence(plan, candidate, 'doubt')",
    'delete breadcrumb.active',
  ]),
  'restored-table': mutant('A restored table is not trusted', [
    FIRST_CONTACT,
    'table === plan.view.table',
    'true',
  ]),
  'hasty-confirmation': mutant(
    "An operator's word is no proof while the node is seen to act",
    [
      'lib/failover/requests/nodes.ts',
      'verdictOf(plan.view, node).seenActive && isCurrent',
      'false && isCurrent',
    ],
    ['lib/failover/takeover/advance.ts', 'fenceLatecomers(plan, takeover);', '{}'],
  ),

  // Keep the data.
  'restart-credit': mutant('An active that has restarted is not assumed to hold what it held', [
    COPIES,
    '(data.restarted ??= {})[node] ??= how',
    'void how',
  ]),
  'instance-credit': mutant(
    'A new instance inherits nothing from the name of its node',
    [COPIES, 'copy && isCurrent(situation, node, copy)', 'copy'],
    [TRACK, 'if (isCurrent(view, node, copy)) continue;', 'continue;'],
  ),
  furthest: mutant('The furthest standby wins', [COMPARE, 'nodesAhead(view, node)', '[]']),
  'old-active-ahead': mutant(
    'An old active that holds more is passed over only if `ready` allows the loss',
    [COMPARE, 'plan.spec.ready !== undefined && recent', 'recent'],
    [REPLACE, '!spec.ready && isIntact(view, active)', 'false'],
  ),
  'last-position': mutant('A switchover reaches the last position of an active that stops as it steps down', [
    COMPARE,
    'const lag = lagOf(view, node);',
    'const lag = 0;',
  ]),
  'old-yes': mutant('A yes lapses while the active is out of sight and may be writing', [
    'lib/health/readiness.ts',
    'unconfirmedMs > slowFenceMs(this.spec)',
    'false',
  ]),
  'rejoin-unshown': mutant('Nothing is overwritten unless the new active was shown to be caught up', [
    SUCCESSION,
    'isShown = isShownCaughtUp(plan, takeover)',
    'isShown = true',
  ]),
  'rejoin-old-yes': mutant('A yes from before the last write allows a promotion, but no overwriting', [
    COPIES,
    "? 'caught-up' : 'was-caught-up'",
    "? 'caught-up' : 'caught-up'",
  ]),
  'rejoin-by-hand': mutant('What a second active has written is kept', [
    WRITERS,
    'export function noteOtherWriters(plan: Plan): void {',
    'export function noteOtherWriters(plan: Plan): void { return;',
  ]),
  'unseen-lead': mutant('A standby that was not compared is checked before it is pointed at the active', [
    SUCCESSION,
    'isInDoubt && !isVouchedFor',
    'false',
  ]),
  'restarted-standby': mutant('A standby that has restarted is not preferred to one that has run on', [
    OBSTACLES,
    'if (!restart || isIntactSinceTried(situation, node)) return undefined;',
    'return undefined;',
  ]),
  'unseen-writes': mutant('The last position of an active that was out of sight is not final', [
    SUCCESSION,
    'const { reached, wasUnseen } = dataOf(view);',
    'const { reached } = dataOf(view), wasUnseen = false;',
  ]),
  'yes-before-follow': mutant('A yes from before a standby was pointed at the active does not count', [
    'lib/monitor/data-monitor.ts',
    "copy?.is === 'unpointed' || copy?.is === 'superseded'",
    'false',
  ]),
  'first-yes': mutant('A first yes after `follow` counts only once the active has been seen working', [
    'lib/health/readiness.ts',
    "this.link = { is: 'returning' };\n    this.forget();",
    "this.link = { is: 'following' };\n    this.forget();",
  ]),
  'returning-standby': mutant(
    'A standby that was down while the active worked is not ready on its own word',
    ['lib/monitor/node-monitor.ts', 'this.data.readiness.stopped(endedAt);', '{}'],
  ),
  'first-rival': mutant('What a second active wrote before first contact was over is kept', [
    FIRST_CONTACT,
    'noteSeenActive(plan, actives);',
    '',
  ]),
  follow: mutant('Each standby is pointed at the new active', [
    SUCCESSION,
    "!spec.traits.canFollow ? 'following' : 'unpointed'",
    "'following'",
  ]),
  'first-address': mutant('First contact takes no address from its holder', [
    FIRST_CONTACT,
    'if (dissent) {',
    'if (false) {',
  ]),
  'first-election': mutant('First contact elects nobody on the word of probes alone', [
    FIRST_CONTACT,
    "if (spec.traits.roleEvidence !== 'probes') return undefined;",
    'return undefined;',
  ]),

  // Do no harm.
  'stop-wait': mutant('An instance is not touched before 10 s of failure', [
    'lib/failover/fence/instance.ts',
    "if (isAsked || fence.rejoin === 'held' || cause === 'rogue') return true;",
    'return true;',
  ]),
  'cold-wait': mutant('A cold service that lives is not moved before 10 s of failure', [
    'lib/failover/state/outage.ts',
    'isCold(spec) && mayLive',
    'false',
  ]),
  'fresh-failure': mutant('After a time with no standby, the active must fail afresh', [
    REPLACE,
    '  suspendOutage(plan, active);',
    '',
  ]),
  'call-off': mutant('An active that works again ends the takeover', [
    OPEN,
    'const isAutomatic = !takeover ||',
    'const isAutomatic = false &&',
  ]),
  'roll-call': mutant('Nothing irreversible is done until the candidate has answered', [
    'lib/failover/fence/escalate.ts',
    'needsCandidate ? unheardCandidate(plan, fence) : undefined',
    'undefined',
  ]),
  'hang-up': mutant('An invocation leaves no connection open', [
    'lib/watcher/watcher.ts',
    'await this.ports.prober.hangUp();',
    '',
  ]),
  shutdown: mutant("Someone else's shutdown is given its time", [
    STOP,
    'now >= fence.at + spec.timeouts.shutdown',
    'true',
  ]),
  'own-stops': mutant('Understudy starts only what it has stopped', [
    STAGES,
    "isStoppedByOthers(fence) && fence.rejoin !== 'asked'",
    'false',
  ]),
  'gentle-move': mutant('A planned move kills nothing', [
    'lib/failover/requests/moves.ts',
    "? 'planned' : 'gentle'",
    "? 'planned' : 'planned'",
  ]),
  'causeless-move': mutant('The watchers move a healthy active only for a cause', [
    'lib/failover/active/planned-moves.ts',
    'priority(node) > priority(active)',
    'true',
  ]),
  'paused-restart': mutant('The role stays with an active that was restarted in a pause, and lost nothing', [
    REPLACE,
    'dataRank(view, active) > dataRank(view, standby)',
    'false',
  ]),
  'stray-address': mutant('A switchover that no address could follow is refused', [
    'lib/failover/requests/moves.ts',
    'if (stranded) return',
    'if (false) return',
  ]),
  'peer-veto': mutant('One watcher that reaches the active is a veto', [
    'lib/health/report.ts',
    "['healthy', 'suspect', 'pending', ...FAILURES]",
    "[...FAILURES, 'healthy', 'suspect', 'pending']",
  ]),
  'ssm-veto': mutant('A lone watcher asks a silent node through SSM', [
    'lib/failover/state/outage.ts',
    'accusers < 2',
    'false',
  ]),
  'proven-probes': mutant('Probes that never passed depose nobody', [
    REPLACE,
    "!areProbesProven(plan, 'active')",
    'false',
  ]),
  readiness: mutant('A standby that is behind is no candidate', [
    OBSTACLES,
    'return ready ? readyStandbyObstacle(situation, node) : NOT_READY',
    'return undefined',
  ]),
  'guarded-address': mutant('An Elastic IP is never taken from a holder that was not seen', [
    'lib/kinds/resources/elastic-ip/mover.ts',
    'AllowReassociation: false',
    'AllowReassociation: true',
  ]),
  'destructive-stop': mutant('No stop is sent where it would destroy something', [
    STOP,
    'instance?.stopHazard',
    'undefined',
  ]),

  // Finish.
  'slow-start': mutant('The time allowed for a start grows', [
    'lib/failover/takeover/start-time.ts',
    'spec.timeouts[limit], slowStarts,',
    'spec.timeouts[limit], 0,',
  ]),
  'verified-credit': mutant('A promotion earns credit only once it is seen to have worked', [
    'lib/failover/takeover/settle.ts',
    'if (isWeighed || !hasRoles(spec)) recordAsServed',
    'recordAsServed',
  ]),
  'lasting-yes': mutant('A yes that outlasted the active is recorded for any watcher', [
    CAUGHT_UP,
    'else if (readiness) setCopy',
    'else if (false) setCopy',
  ]),
  'dead-standby': mutant('A dead standby is restarted', [
    'lib/failover/upkeep/revive.ts',
    '!canRevive && !spec.traits.canRestart',
    '!canRevive',
  ]),
  'slow-standby': mutant('A standby that is slow to answer holds up no failover', [
    REPLACE,
    'hasOutlastedStandby(plan) ?',
    'false ?',
  ]),
  'usual-pace': mutant('A standby is late only by the measure of its usual pace', [
    'lib/health/answer-timer.ts',
    ' - Math.min(...this.tookMs)',
    '',
  ]),
  relapses: mutant('Short failures add up', ['lib/health/relapses.ts', 'this.balanceMs >= limitMs', 'false']),
  'any-hang': mutant('Any probe that hangs counts', [
    'lib/monitor/node-monitor.ts',
    'this.isRoleHung || this.data.isHung',
    'false',
  ]),
  'true-answer': mutant('Every request gets its answer', [
    OPEN,
    "if (request) plan.answer(request, outcome, outcome === 'done' ? 'rejoined' : 'overtaken', reason);",
    '',
  ]),
  'original-groups': mutant("A node's own security groups are recorded once", [
    ISOLATE,
    'undo.before.groups = {',
    'undo.before.groups = facts.groups ?? {',
  ]),
  'address-repair': mutant('An address that goes astray is moved back', [
    'lib/failover/active/supervise.ts',
    'repairResources(plan, active);',
    '',
  ]),

  // Managed replication.
  'synchronous-only': ofDatabases('Only the synchronous standby is promoted after a failure', [
    OBSTACLES,
    'synchronyObstacle(situation, node)\n',
    'undefined\n',
  ]),
  'confirmed-pairing': ofDatabases('A standby is synchronous only once the active has confirmed it', [
    'lib/failover/state/replication.ts',
    'replication.order.kept;',
    'replication.order.standby;',
  ]),
  'no-power-off': ofDatabases('A lost primary with a synchronous standby is not waited for', [
    'lib/failover/fence/escalate.ts',
    '  shutOut(plan, fence);',
    '',
  ]),
  'adrift-standby': ofDatabases('A standby that is only cut off from the active is given up too', [
    BESIDE_ACTIVE,
    'if (verdict.ready || isFailure(verdict.health))',
    'if (true)',
  ]),
  'paused-orders': ofDatabases('A lost standby is given up in a pause too', [
    ORDERS,
    'if (!takesOrders(plan.view, active.node))',
    'if (plan.restraint || !takesOrders(plan.view, active.node))',
  ]),

  // A single server.
  'late-detach': ofServers('A node is not given a volume while a detach from it could land', [
    LATE_CALLS,
    "call.kind === 'volume-loss' && subjects.includes(call.subject)",
    "call.kind === 'volume-loss' && call.accepted !== undefined && subjects.includes(call.subject)",
  ]),

  // A network interface.
  'interface-isolated': ofInterfaces('No fence touches an interface that moves', [
    'lib/effects/own-interfaces.ts',
    '!moving.includes(id)',
    'true',
  ]),
  'interface-left-behind': ofInterfaces('The interface is attached before the promotion', [
    'lib/kinds/resources/network-interface/definition.ts',
    "'before-promote'",
    "'after-promote'",
  ]),

  ...RARE_MUTANTS,
};
