/** Text that occurs exactly once in a file, and what replaces it. */
export type Patch = [file: string, text: string, replacement: string];

export interface Mutant {
  /** The rule that it breaks. */
  rule: string;
  patches: Patch[];
}

/** The simulator runs a model of guard.sh, and guard.test.ts holds the two together. */
const GUARD = 'test/sim/world/guard.ts';
const ABSORB = 'lib/failover/absorb/fences.ts';
const TEND = 'lib/failover/tend.ts';

const mutant = (rule: string, ...patches: Patch[]): Mutant => ({ rule, patches });

export const MUTANTS: Record<string, Mutant> = {
  // One active.
  'guard-epoch': mutant('The guard refuses an older epoch', [GUARD, 'epoch < held.epoch ||', '']),
  'final-demotion': mutant('Within an epoch, a demotion is final', [
    GUARD,
    '(RANK[action] ?? Infinity) < held.rank',
    'false',
  ]),
  'boot-token': mutant('A promotion is void after a reboot', [
    GUARD,
    "action === 'restart') && boot !== this.#boot",
    "action === 'restart') && false",
  ]),
  'conditional-write': mutant('A step is recorded only if nobody has written since', [
    'lib/aws/table.ts',
    'Item: encode(item),\n      ...condition(expected)',
    "Item: encode(item), ...(item.sort !== 'state' && condition(expected))",
  ]),
  'write-ahead': mutant('A promotion is recorded before it is sent', [
    'lib/controller/driver.ts',
    'const mustRecord =',
    `const early = effects.findIndex(({ kind }) => kind === 'promote');
     if (early >= 0) workbench.start(group, effects.splice(early, 1)[0]);
     const mustRecord =`,
  ]),
  'demote-before-restore': mutant('A node is demoted before it gets its network back', [
    'lib/failover/rejoin.ts',
    'standDown, restoreNetwork,',
    'restoreNetwork, standDown,',
  ]),
  'late-calls': mutant('A node is no candidate while an EC2 call about it could land', [
    'lib/core/fence.ts',
    'LATE_CALL_MS = 5 * MINUTE',
    'LATE_CALL_MS = 0',
  ]),
  'stop-proof': mutant('A stop proves nothing until the instance is stopped', [
    ABSORB,
    "if (result.state === 'stopped') proveDown(",
    'proveDown(',
  ]),
  'isolation-proof': mutant('Isolation does not prove a node inactive', [
    ABSORB,
    "fence.proof ??= 'isolated'",
    "fence.proof = 'inactive'",
  ]),
  'failed-promotion': mutant('A node whose promotion failed is fenced', [
    'lib/failover/takeover.ts',
    "openFence(plan, candidate, 'doubt')",
    'delete breadcrumb.active',
  ]),
  'restored-table': mutant('A restored table is not trusted', [
    'lib/failover/survey.ts',
    'table === plan.view.table',
    'true',
  ]),

  // Do no harm.
  'peer-veto': mutant('One watcher that reaches the active is a veto', [
    'lib/health/report.ts',
    "['healthy', 'suspect', 'pending', ...FAILURES]",
    "[...FAILURES, 'healthy', 'suspect', 'pending']",
  ]),
  'ssm-veto': mutant('A lone watcher asks a silent node through SSM', [TEND, 'accusers < 2', 'false']),
  'own-error': mutant("A watcher's own error is no evidence", [
    'lib/health/detector.ts',
    "this.restart('unknown')",
    "this.grade('refused', probe)",
  ]),
  'proven-probes': mutant('Probes that never passed depose nobody', [
    TEND,
    'plan.breadcrumb.proven.active !== probeSettings(plan.spec)',
    'false',
  ]),
  readiness: mutant('A standby that is behind is no candidate', [
    'lib/failover/candidates.ts',
    '!situation.group.spec.ready',
    'true',
  ]),
  'guarded-address': mutant('An Elastic IP is never taken from a holder that was not seen', [
    'lib/aws/addresses/elastic-ip.ts',
    'AllowReassociation: false',
    'AllowReassociation: true',
  ]),
  'destructive-stop': mutant('No stop is sent where it would destroy something', [
    'lib/core/fence.ts',
    'fence.before?.stopHazard',
    'undefined',
  ]),

  // Finish.
  'original-groups': mutant("A node's own security groups are recorded once", [
    ABSORB,
    'fence.before.groups = {',
    'fence.before.groups = facts.groups ?? {',
  ]),
  'address-repair': mutant('An address that goes astray is moved back', [
    TEND,
    'repairAddresses(plan, active);',
    '',
  ]),
};
