import type { Mutant } from './mutants.ts';

const OBSTACLES = 'lib/failover/data/obstacles.ts';
const STAGES = 'lib/failover/rejoin/stages.ts';
const SUCCESSION = 'lib/failover/data/succession.ts';
const TRACK = 'lib/failover/data/track.ts';
const TRIED = 'lib/failover/data/tried.ts';
const WRITERS = 'lib/failover/data/writers.ts';
const BESIDE_ACTIVE = 'lib/failover/data/beside-active.ts';
const CAUGHT_UP = 'lib/failover/data/caught-up.ts';
const DATA = 'test/sim/scenarios/data.test.ts';
const FINISHING = 'test/sim/scenarios/finishing.test.ts';
const REPLICATION = 'test/sim/scenarios/replication.test.ts';
const NODES = 'test/sim/scenarios/nodes.test.ts';
const PROPORTION = 'test/sim/scenarios/proportion.test.ts';

/**
 * Seeds seldom draw the situations in which these rules matter, so each is broken in a scenario that the checker watches.
 * A rule that is enforced in several places is broken in all of them.
 */
export const RARE_MUTANTS: Record<string, Mutant> = {
  'write-ahead': {
    rule: 'A promotion is recorded before it is sent',
    patches: [
      [
        'lib/watcher/driver.ts',
        'const mustRecord =',
        `const early = effects.findIndex(({ kind }) => kind === 'promote');
         if (early >= 0) runner.start(group, effects.splice(early, 1)[0]);
         const mustRecord =`,
      ],
    ],
    scenario: ['test/sim/scenarios/election.test.ts', 'whose record never landed'],
  },
  'stale-attachment': {
    rule: 'An attachment that is being ended does not count, whatever a read shows',
    patches: [['lib/failover/takeover/volumes.ts', ' && !isInDoubt', '']],
    scenario: ['test/sim/scenarios/volumes.test.ts', 'still show it attached'],
  },
  'presumed-unmount': {
    rule: 'A closed port does not show that a node has unmounted',
    patches: [['lib/failover/state/fence.ts', ' && !isPresumed', '']],
    scenario: ['test/sim/scenarios/volumes.test.ts', 'not taken for an unmount'],
  },
  'late-shutdown': {
    rule: 'A standby is not promoted while a call to stop it could land',
    patches: [['lib/failover/takeover/candidates.ts', "mayLand(situation, 'shutdown', node)", 'false']],
    scenario: ['test/sim/scenarios/stopped-standby.test.ts', 'a call to stop it could still land'],
  },
  'blind-watcher': {
    rule: "One watcher's silence does not show a host to be lost while another connects",
    patches: [['lib/health/report.ts', ' && !isReached', '']],
    scenario: [PROPORTION, 'alone cannot reach it'],
  },
  'impatient-promotion': {
    rule: "A promotion waits for the candidate's agent to notice a broken connection",
    patches: [['lib/failover/takeover/promote.ts', ' && !mayReconnect(plan, takeover, effect)', '']],
    scenario: [NODES, 'costs the candidate neither'],
  },
  'early-release': {
    rule: 'A node that was stopped stays in quarantine until its service has started',
    patches: [[STAGES, 'if (mayStartAsActive(plan, fence))', 'if (false)']],
    scenario: [NODES, 'stays in quarantine until'],
  },
  'went-down': {
    rule: 'An active that went down in a switchover must show its position before it returns',
    patches: [[TRACK, 'data.wentDown = true', '{}']],
    scenario: [DATA, 'an old active that has died meanwhile'],
  },
  'planned-loss': {
    rule: 'After a failed switchover, no standby is promoted short of the last position',
    patches: [[OBSTACLES, 'owed === undefined ||', 'true ||']],
    scenario: [DATA, 'must reach its last position'],
  },
  'unread-position': {
    rule: 'A position that had gone unread is not final',
    patches: [[TRACK, '(unread || health', '(health']],
    scenario: [DATA, 'rejoin spares an old active whose position'],
  },
  'blank-cold': {
    rule: 'A new instance of a cold service needs `rejoin`',
    patches: [[BESIDE_ACTIVE, "copy.is === 'new' && isCold(spec)", 'false']],
    scenario: [DATA, 'a new instance of a cold service'],
  },
  tried: {
    rule: 'A node whose promotion was given up has a history of its own',
    patches: [[TRIED, '(data.tried ??= []).push(node);', '']],
    scenario: [DATA, 'spares a node that served for a while'],
  },
  'rejoin-behind': {
    rule: 'Nothing is overwritten if the new active was seen to be behind it',
    patches: [[SUCCESSION, '!isFollower(copy) || lag', '!isFollower(copy)']],
    scenario: [DATA, 'an old active that was seen to be further'],
  },
  'recorded-behind': {
    rule: 'That a standby had missed writes is recorded for any watcher',
    patches: [[CAUGHT_UP, "!seenActive && returning && copy.is === 'following'", 'false']],
    scenario: [DATA, 'though every watcher starts afresh'],
  },
  'made-up': {
    rule: 'A standby that was out of sight is not passed over for one that holds less',
    patches: [[CAUGHT_UP, '|| nodeNames(view).some(isMatched)', '']],
    scenario: [DATA, 'is promoted if it is further than one that is ready'],
  },
  returned: {
    rule: 'A standby that came back before the active restarted casts doubt on it',
    patches: [[TRACK, '  noteReturns(plan, served);', '']],
    scenario: [DATA, 'came back while the active ran out of sight'],
  },
  'copied-rogue': {
    rule: 'The yes of a standby that may be copying a second active allows no overwriting',
    patches: [[SUCCESSION, 'findsActiveByItself(spec) && (Object', 'false && (Object']],
    scenario: [DATA, 'may have been copying a second active'],
  },
  parted: {
    rule: 'A standby that has fallen back has parted from the others',
    patches: [[SUCCESSION, 'mayHaveParted(plan, successor.node, node) &&', 'false &&']],
    scenario: [DATA, 'has copied an active which came back empty'],
  },
  'restarted-yes': {
    rule: 'The yes of a standby that has restarted allows no overwriting',
    patches: [
      [SUCCESSION, 'isYesSound = !dataOf(view).restarted?.[node]', 'isYesSound = true'],
      [CAUGHT_UP, '!seenActive && returning &&', 'false &&'],
      ['lib/failover/data/copies.ts', 'if (catchingUp)', 'if (false)'],
    ],
    scenario: [DATA, 'the yes of a standby that has restarted'],
  },
  'lost-standby': {
    rule: 'A standby that was lost or hung while the active worked is not ready on its own word',
    patches: [['lib/monitor/node-monitor.ts', " || health === 'silent' || health === 'hung'", '']],
    scenario: [DATA, 'lost with its host'],
  },
  'returning-handover': {
    rule: "The doubt about such a standby passes to the watcher's next invocation",
    patches: [['lib/health/readiness.ts', 'if (returning && !this.isAstray) this.returned();', '']],
    scenario: [DATA, 'still catching up when the watchers handed over'],
  },
  'astray-handover': {
    rule: 'So does the doubt about a standby that has yet to be pointed at the active',
    patches: [['lib/health/readiness.ts', "'returning' || this.isAstray", "'returning'"]],
    scenario: [DATA, 'hand over just as it is pointed at the active'],
  },
  'nothing-left': {
    rule: 'An active that has lost data serves again if positions show that no node holds more',
    patches: [[OBSTACLES, 'one === node || showsWhatItHolds(situation, one)', 'false']],
    scenario: [DATA, 'no node holds more'],
  },
  unnamed: {
    rule: 'A copy that is blank or in another history is promoted only by name',
    patches: [['lib/failover/takeover/candidates.ts', '!isOutOfLine(situation, node)', 'true']],
    scenario: [DATA, 'accepted without naming a node'],
  },
  'as-found': {
    rule: 'No command is run unasked on a node that may be the real active',
    patches: [[SUCCESSION, 'plan.breadcrumb.data?.copies ?? {}', '{}']],
    scenario: [DATA, 'runs no command on the real active'],
  },
  latecomer: {
    rule: 'A node that begins to act as active while a takeover waits is fenced before the promotion',
    patches: [['lib/failover/takeover/advance.ts', 'fenceLatecomers(plan, takeover);', '{}']],
    scenario: [FINISHING, 'someone promotes while a takeover waits'],
  },
  'hidden-latecomer': {
    rule: 'After a restart or a failed promotion, the roles are read afresh before the next promotion',
    patches: [
      ['lib/failover/takeover/rogues.ts', 'return isFresh &&', 'return false &&'],
      ['lib/health/role-tracker.ts', 'lastRound.unexpectedSince', 'undefined'],
    ],
    scenario: [FINISHING, 'beside a promotion that'],
  },
  'acts-again': {
    rule: 'A node is not overwritten before its role has been read afresh',
    patches: [
      [STAGES, 'mayActAgain(plan, fence) ||', ''],
      [STAGES, 'ifClosed = unansweredProbe(plan, fence)', 'ifClosed = undefined'],
    ],
    scenario: [DATA, 'promoted again just before its successor'],
  },
  'come-back': {
    rule: 'A second active that comes back after each kill is given the time to step down',
    patches: [
      ['lib/failover/fence/demote.ts', 'hasComeBack(plan, fence) || (hasOutlived', 'false && (hasOutlived'],
    ],
    scenario: [FINISHING, 'it is cut off meanwhile'],
  },
  'own-error': {
    rule: "A watcher's own error is no evidence",
    patches: [['lib/health/detector.ts', "this.restart('unknown')", "this.grade('refused', probe)"]],
    scenario: ['test/sim/scenarios/failover.test.ts', 'nor do they restart a cold service'],
  },
  'revoked-stop': {
    rule: 'An active that works again is not powered off for a revoked lease',
    patches: [
      ['lib/failover/fence/instance.ts', 'triesDemotion(spec, fence) && hasHardMethod(spec)', 'false'],
    ],
    scenario: [PROPORTION, 'because its lease was revoked'],
  },
  'mistyped-takeover': {
    rule: 'A takeover is called off if probes that may be mistyped could hide a recovery',
    patches: [['lib/failover/active/call-off.ts', 'return hasChanged ||', 'return false &&']],
    scenario: [PROPORTION, 'deployed during a blip'],
  },
  'mistyped-wait': {
    rule: 'Time under probes that may be mistyped shortens no wait',
    patches: [['lib/failover/state/outage.ts', "!fence && !areProbesProven(plan, 'active')", 'false']],
    scenario: [PROPORTION, 'time under a mistyped probe'],
  },
  'seeming-lead': {
    rule: 'A standby that seems ahead of a busy active is read again',
    patches: [[SUCCESSION, 'return mayCopySuccessor &&', 'return false &&']],
    scenario: [DATA, 'read after that of a busy active'],
  },
  'spot-at-adoption': {
    rule: 'A Spot notice from before an adoption is read again',
    patches: [
      ['lib/failover/active/first-contact.ts', 'delete inspectionOf(plan.view, node)?.interruption;', ''],
      ['lib/failover/active/supervise.ts', 'forgetSpotNotice(plan, node);', '{}'],
    ],
    scenario: [PROPORTION, 'that Spot notice either'],
  },
  'rogue-across-rounds': {
    rule: 'The sight of a second active is carried from one round into the next',
    patches: [
      ['lib/monitor/node-monitor.ts', 'duty.role, this.roles)', 'duty.role)'],
      ['lib/failover/takeover/rogues.ts', 'return isFresh &&', 'return false &&'],
    ],
    scenario: [FINISHING, 'beside a restart that comes to nothing'],
  },
  'rogue-in-promotion': {
    rule: 'A second active is demoted while a promotion has yet to return',
    patches: [['lib/failover/takeover/advance.ts', "takeover.step !== 'placing') fence", 'false) fence']],
    scenario: [FINISHING, 'which has taken effect, has yet to return'],
  },
  'stays-kept': {
    rule: 'A copy stays kept when its node acts as active again',
    patches: [
      [WRITERS, "before?.is === 'diverged' && copy.is !== 'diverged'", 'false'],
      [WRITERS, "before?.is !== 'unchecked' || !isMereStandby", 'true'],
    ],
    scenario: [DATA, 'though it acts again during the promotion'],
  },
  'unseen-commits': {
    rule: 'A synchronous standby counts as having commits of its own from before its promotion',
    patches: [['lib/failover/takeover/go-ahead.ts', 'noteBeingPromoted(plan, node);', '']],
    scenario: [REPLICATION, 'commits that no probe saw'],
  },
  'emptied-candidate': {
    rule: 'A promotion names the position that it rests on',
    patches: [['lib/failover/takeover/promote.ts', 'breadcrumb.data?.succession?.position', 'undefined']],
    scenario: [REPLICATION, 'emptied after it was chosen'],
  },
  'shut-out': {
    rule: 'An active is shut out only by the promotion of its synchronous standby',
    patches: [
      ['lib/failover/fence/replication.ts', 'takeover.candidate.node === synchronousStandby(plan)', 'true'],
    ],
    scenario: [REPLICATION, 'any other standby is promoted'],
  },
  'full-primary': {
    rule: 'An active that has no connection to spare still gets its orders',
    patches: [['lib/failover/state/replication.ts', " || health === 'unknown'", '']],
    scenario: [REPLICATION, 'waiting clients fill the primary'],
  },
  'late-order': {
    rule: 'The guard refuses an order after a later one',
    patches: [['test/sim/world/guard.ts', 'serial < past.serial', 'false']],
    scenario: [REPLICATION, 'comes after a later one'],
  },
  'every-position': {
    rule: 'Beside a candidate that has restarted, every position is awaited',
    patches: [['lib/failover/takeover/compare.ts', '(restarted?.[node] ?? triedAt)', 'triedAt']],
    scenario: [DATA, 'however slowly that gives its position'],
  },
  'unproven-revival': {
    rule: 'With nobody serving, a dead node whose fence was given up is restarted',
    patches: [['lib/failover/upkeep/revive.ts', " || phase === 'rejoining';", ';']],
    scenario: [FINISHING, 'given up while the fencing command ran'],
  },
  'command-pause': {
    rule: 'A second active that outlives the fencing command is given the time to step down',
    patches: [['lib/failover/fence/command.ts', 'command.trouble !== undefined &&', 'false &&']],
    scenario: [FINISHING, 'that the fencing command reboots'],
  },
  'no-fork': {
    rule: 'After a failed promotion, a copy that was not compared is kept',
    patches: [[SUCCESSION, "fork ?? (spec.position && dataOf(view).tried && '0')", 'fork']],
    scenario: [DATA, 'a further standby that is out of sight when'],
  },
  'promoted-again': {
    rule: 'Once the last active is promoted again, no earlier yes allows overwriting',
    patches: [
      [SUCCESSION, "if (copy.is === 'caught-up') Object", 'if (false) Object'],
      [CAUGHT_UP, 'if (mayWriteAgain &&', 'if (false &&'],
      [SUCCESSION, 'if (wasUnseen &&', 'if (false &&'],
    ],
    scenario: [DATA, 'promoted again, and takes writes out of sight'],
  },
  'quarantined-active': {
    rule: 'An active in quarantine raises an alarm',
    patches: [['lib/failover/active/supervise.ts', '  noteQuarantine(plan, active);', '']],
    scenario: [FINISHING, 'found in quarantine raises an alarm'],
  },
  'rival-stand-ins': {
    rule: 'Two nodes that stand in for an active in doubt are demoted',
    patches: [['lib/failover/takeover/rogues.ts', 'roguesBeside(plan, active).length > 1', 'false']],
    scenario: [FINISHING, 'which only SSM can reach are demoted'],
  },
  'final-demotion': {
    rule: 'Within an epoch, a demotion is final',
    patches: [['test/sim/world/guard.ts', '(RANK[action] ?? Infinity) < held.rank', 'false']],
    scenario: [FINISHING, 'arrives after the demotion in its epoch'],
  },
  'wrote-again': {
    rule: 'An old active that acts again during the promotion has a history of its own',
    patches: [
      [
        WRITERS,
        "fence ? fence.proof !== 'inactive' && !isUninvited(fence) : node === served",
        "node === served || (fence && fence.proof !== 'inactive' && !isUninvited(fence))",
      ],
    ],
    scenario: [DATA, 'before the promotion of its successor has returned'],
  },
};
