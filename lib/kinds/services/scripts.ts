/** What the guard runs for each kind of service. Only the constructs and the local cloud load these. */
import type { ServiceScripts } from '../../guard/service-scripts.ts';
import { chosen } from '../common/choice.ts';
import { commandScripts } from './commands/scripts.ts';
import type { ServiceSetting } from './common/kind.ts';
import { hbaseScripts, hdfsScripts, yarnScripts } from './hadoop/scripts.ts';
import type { ServiceConfigs, ServiceSpec } from './index.ts';
import { setScripts } from './set/scripts.ts';
import { systemdScripts } from './systemd/scripts.ts';

const SCRIPTS: {
  [Key in keyof ServiceConfigs]: (config: ServiceConfigs[Key], group: ServiceSetting) => ServiceScripts;
} = {
  commands: commandScripts,
  systemd: systemdScripts,
  set: setScripts,
  hdfs: hdfsScripts,
  yarn: yarnScripts,
  hbase: hbaseScripts,
};

export function scriptsFor(service: ServiceSpec, group: ServiceSetting): ServiceScripts {
  const { kind, config } = chosen(SCRIPTS, service);
  return kind(config, group);
}
