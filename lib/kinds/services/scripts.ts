/** What the guard runs for each kind of service. Only the constructs and the local cloud load these. */
import { managesReplication } from '../../failover/state/settings.ts';
import type { ServiceScripts } from '../../guard/service-scripts.ts';
import { isCold } from '../../health/settings.ts';
import { chosen } from '../common/choice.ts';
import { commandScripts } from './commands/scripts.ts';
import type { ServiceSetting } from './common/kind.ts';
import { hbaseScripts, hdfsScripts, yarnScripts } from './hadoop/scripts.ts';
import type { ServiceConfigs, ServiceSpec } from './index.ts';
import { postgresScripts } from './postgres/scripts.ts';
import { redisScripts } from './redis/scripts.ts';
import { setScripts } from './set/scripts.ts';
import { systemdScripts } from './systemd/scripts.ts';

const SCRIPTS: {
  [Key in keyof ServiceConfigs]: (config: ServiceConfigs[Key], group: ServiceSetting) => ServiceScripts;
} = {
  commands: commandScripts,
  systemd: systemdScripts,
  set: setScripts,
  postgres: postgresScripts,
  redis: redisScripts,
  hdfs: hdfsScripts,
  yarn: yarnScripts,
  hbase: hbaseScripts,
};

const TRAITS_OF_SCRIPTS = [
  ['canKill', 'kill'],
  ['canRejoin', 'rejoin'],
  ['canFollow', 'follow'],
  ['canRevive', 'revive'],
  ['canRestart', 'restart'],
] as const;

export function scriptsFor(service: ServiceSpec, group: ServiceSetting): ServiceScripts {
  const { key, kind, config } = chosen(SCRIPTS, service);
  const scripts = kind(config, group);
  // Otherwise the kernel would never ask for a script that is there, or would take a missing one for done.
  for (const [trait, script] of TRAITS_OF_SCRIPTS) {
    // A cold service can always be restarted, with or without a script of its own for that.
    if (trait === 'canRestart' && isCold(group)) continue;
    if (group.traits[trait] !== (scripts[script] !== undefined))
      throw new TypeError(
        `The ${key} service says ${trait}: ${group.traits[trait]}, which does not fit its ${script} script`,
      );
  }
  const { control, roleEvidence } = group.traits;
  const needed = [
    ...(control === 'guard' ? (['promote', 'demote'] as const) : []),
    ...(roleEvidence === 'processes' ? (['running'] as const) : []),
    ...(managesReplication(group) ? (['replicate', 'follow', 'rejoin'] as const) : []),
  ];
  const missing = needed.find((script) => scripts[script] === undefined);
  if (missing)
    throw new TypeError(`The traits of the ${key} service call for a ${missing} script, and it has none`);
  return scripts;
}
