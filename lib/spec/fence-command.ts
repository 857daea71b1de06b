import type { FenceNames } from '../guard/service-scripts.ts';
import { quote } from '../guard/shell.ts';
import type { GroupSpec } from './group.ts';

/** The user's fencing command, after the variables that Hadoop gives a `shell(...)` fencer. */
export function fenceScript(
  spec: GroupSpec,
  { hosts, ids, nameservice, port }: FenceNames = {},
): string | undefined {
  const { command } = spec.fencing;
  if (command === undefined) return undefined;
  return [
    lookUp('target_host', hosts, '$UNDERSTUDY_TARGET_IP'),
    lookUp('target_namenodeid', ids, '$UNDERSTUDY_TARGET_NODE'),
    `target_nameserviceid=${nameservice ? quote(nameservice) : '$UNDERSTUDY_GROUP'}`,
    `target_port=${port ?? spec.healthPorts[0] ?? ''}`,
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
