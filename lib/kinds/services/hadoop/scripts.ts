/** What the guard runs for the `hdfs`, `yarn` and `hbase` services. */
import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { programsOf } from '../../../guard/shell.ts';
import type { ServiceSetting } from '../common/kind.ts';
import { type HadoopCli, hadoopCliScripts } from './cli-scripts.ts';
import type { Hbase, Hdfs, Yarn } from './definition.ts';
import {
  asUser,
  type Installation,
  killPortScript,
  launcher,
  pathOf,
  startScript,
  stopPortScript,
} from './host-scripts.ts';

export function hdfsScripts(service: Hdfs, { nodes }: ServiceSetting): ServiceScripts {
  const scripts = haScripts({ kind: 'hdfs', nameservice: service.nameservice ?? '' }, service, nodes);
  return { ...scripts, fenceNames: service };
}

export function yarnScripts(service: Yarn, { nodes }: ServiceSetting): ServiceScripts {
  return { ...haScripts({ kind: 'yarn' }, service, nodes), fenceNames: service };
}

type Kind = { kind: 'hdfs'; nameservice: string } | { kind: 'yarn' };

function haScripts(kind: Kind, service: Hdfs | Yarn, names: string[]): ServiceScripts {
  const { kerberos, ids, hosts, user } = service;
  const port = kerberos?.webPort ?? service.port;
  const daemon = kind.kind === 'hdfs' ? 'namenode' : 'resourcemanager';
  const start = service.start ?? asUser(user, `${launcher(kind.kind, service)} --daemon start ${daemon}`);
  const nodes = names.map((name) => {
    const node = { id: ids?.[name] ?? name, host: hosts?.[name] ?? '', clientPort: service.port, kerberos };
    return [name, node] as const;
  });
  const cli: HadoopCli = { ...service, ...kind, nodes: Object.fromEntries(nodes) };
  return {
    ...(kerberos && hadoopCliScripts(cli)),
    kill: killPortScript(port),
    revive: startScript(port, start),
    programs: programsOf([
      service.start,
      kerberos || !service.start ? pathOf(kind.kind, service) : undefined,
    ]),
  };
}

/** `hbase master stop` would stop the whole cluster, and with `--backup` the last master would wait for ever. */
export function hbaseScripts(master: Hbase): ServiceScripts {
  const { webPort, user } = master;
  const start = master.start ?? asUser(user, `${launcher('hbase-daemon.sh', master)} start master`);
  return {
    demote: stopPortScript(webPort),
    kill: killPortScript(webPort),
    revive: startScript(webPort, start),
    unseat: clearZnode(master),
    fenceNames: master,
    programs: programsOf([master.start ?? pathOf('hbase-daemon.sh', master), pathOf('hbase', master)]),
  };
}

/** `clear` deletes the znode only if it bears the name in the file. It exits 1 if there is no such znode. */
function clearZnode(master: Installation): string {
  return asUser(
    master.user,
    `HBASE_ZNODE_FILE=$(mktemp) && export HBASE_ZNODE_FILE || exit 2
trap 'rm -f "$HBASE_ZNODE_FILE"' EXIT
echo "$UNDERSTUDY_SEAT" >"$HBASE_ZNODE_FILE" || exit 2
${launcher('hbase', master)} master clear || [ $? = 1 ]`,
  );
}
