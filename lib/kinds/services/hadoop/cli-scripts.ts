/** Transitions through Hadoop's own command line, for Kerberized clusters, which turn a watcher's calls away. */
import { isIP } from 'node:net';
import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { quote } from '../../../guard/shell.ts';
import { asUser, type Installation, launcher } from './host-scripts.ts';

export interface CliNode {
  /** Hadoop's name for it, such as nn1. */
  id: string;
  /** As Hadoop's configuration has it. */
  host: string;
  /** `_HOST` in the principal stands for the node's host, as it does in Hadoop's configuration. */
  kerberos?: { principal: string; keytab: string };
}

interface Cli<Node> extends Installation {
  /** By Understudy's name for each. */
  nodes: Record<string, Node>;
}

export type HadoopCli =
  | ({ kind: 'hdfs'; nameservice: string } & Cli<CliNode & { clientPort: number }>)
  | ({ kind: 'yarn' } & Cli<CliNode>);

/** By default, Hadoop tries a silent host for a quarter of an hour. */
const IMPATIENT = [
  '-Dipc.client.connect.timeout=2000',
  '-Dipc.client.connect.max.retries=0',
  '-Dipc.client.connect.max.retries.on.timeouts=0',
].join(' ');

/**
 * Without --forceactive a dead peer forbids the promotion. There is no --forcemanual: it prompts for ever, and
 * would overrule a ZKFC that is still running.
 */
const PROMOTE = 'admin -transitionToActive --forceactive "$id"';
const DEMOTE = 'admin -transitionToStandby "$id"';

/** The ticket goes into a cache of its own, so that the user's is left as it was. */
const LOG_IN = `log_in() {
  tickets=$(mktemp -d) || exit
  trap 'rm -rf "$tickets"' EXIT
  export KRB5CCNAME="FILE:$tickets/cache"
  kinit -k -t "$1" "$2" || exit
}`;

/** Hadoop would demote an observer. */
const SPARE_OBSERVER = `state=$(admin -getServiceState "$id") || exit
case $state in *observer) exit 0 ;; esac`;

/**
 * Hadoop's calls have no time limit, so these rely on the guard's. Ending one does not cancel its transition:
 * give the service a kill too.
 */
export function hadoopCliScripts(cli: HadoopCli): Pick<ServiceScripts, 'promote' | 'demote'> {
  const script = (...steps: string[]) =>
    asUser(cli.user, [LOG_IN, chooseNode(cli), defineAdmin(cli), ...steps].join('\n'));
  return cli.kind === 'hdfs'
    ? { promote: script(refuseSafeMode(cli), PROMOTE), demote: script(SPARE_OBSERVER, DEMOTE) }
    : { promote: script(PROMOTE), demote: script(DEMOTE) };
}

function chooseNode({ nodes }: HadoopCli): string {
  const cases = Object.entries<CliNode & { clientPort?: number }>(nodes).map(([name, node]) => {
    const uri = node.clientPort ? ` uri=${quote(`hdfs://${node.host}:${node.clientPort}`)}` : '';
    return `  ${quote(name)}) id=${quote(node.id)}${uri}${logInAs(node)} ;;`;
  });
  const stranger = '  *) echo "node $UNDERSTUDY_NODE has no Hadoop id"; exit 2 ;;';
  return ['case $UNDERSTUDY_NODE in', ...cases, stranger, 'esac'].join('\n');
}

function logInAs({ host, kerberos }: CliNode): string {
  if (!kerberos) return '';
  const name = isIP(host) ? '"$(hostname -f | tr A-Z a-z)"' : quote(host.toLowerCase());
  return `; log_in ${quote(kerberos.keytab)} ${kerberos.principal.split('_HOST').map(quote).join(name)}`;
}

function defineAdmin(cli: HadoopCli): string {
  const command =
    cli.kind === 'hdfs'
      ? `${launcher('hdfs', cli)} haadmin ${IMPATIENT} -ns ${quote(cli.nameservice)}`
      : `${launcher('yarn', cli)} rmadmin ${IMPATIENT}`;
  return `admin() { ${command} "$@"; }`;
}

/** Hadoop would promote a NameNode in safe mode. */
function refuseSafeMode(installation: Installation): string {
  return `mode=$(${launcher('hdfs', installation)} dfsadmin -fs "$uri" ${IMPATIENT} -safemode get) || exit
case $mode in
  *'Safe mode is OFF'*) ;;
  *) case $(admin -getServiceState "$id") in *active) exit 0 ;; *) echo "$mode"; exit 1 ;; esac ;;
esac`;
}
