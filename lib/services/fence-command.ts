import { type GroupSpec, portsOf } from '../core/spec.ts';
import { quote } from './shell.ts';

/** The user's fencing command, after the variables that Hadoop gives a `shell(...)` fencer. */
export function fenceScript(spec: GroupSpec): string | undefined {
  const { hdfs, yarn, hbase } = spec.service ?? {};
  const { command } = spec.fencing;
  if (command === undefined) return undefined;
  const daemon = hdfs ?? yarn;
  return [
    lookUp('target_host', (daemon ?? hbase)?.hosts, '$UNDERSTUDY_TARGET_IP'),
    lookUp('target_namenodeid', daemon?.ids, '$UNDERSTUDY_TARGET_NODE'),
    `target_nameserviceid=${hdfs?.nameservice ? quote(hdfs.nameservice) : '$UNDERSTUDY_GROUP'}`,
    `target_port=${daemon?.port ?? portsOf(spec.health)[0]}`,
    // As Java prints a socket address.
    'target_address=$target_host/$UNDERSTUDY_TARGET_IP:$target_port',
    'export target_host target_port target_address target_namenodeid target_nameserviceid',
    command,
  ].join('\n');
}

function lookUp(variable: string, byNode: Record<string, string> = {}, otherwise: string): string {
  const known = Object.entries(byNode).map(([node, text]) => `${quote(node)}) ${variable}=${quote(text)} ;;`);
  return ['case $UNDERSTUDY_TARGET_NODE in', ...known, `*) ${variable}=${otherwise} ;;`, 'esac'].join('\n');
}
