import { quote } from '../../../../lib/guard/shell.ts';
import { addressOf, type Daemon, merged, type Place, portOf, type Settings, Site } from './site.ts';

export const NAMESERVICE = 'ns';

export interface HdfsPlaces {
  /** Port 1 is HTTP. */
  journalNode: Place;
  /** They are named nn1, nn2 and so on. Port 1 is HTTP, and port 2 the ZKFC's. */
  nameNodes: Place[];
  /** Turns on Hadoop's own automatic failover. */
  zooKeeper?: Place;
  /** Laid over every hdfs-site.xml. */
  settings?: Settings;
  /** Further files, and more for core-site.xml. */
  files?: Record<string, Settings>;
}

/** The client looks for the active often, so that its gaps measure the failover and not its own back-off. */
const EAGER_CLIENT = {
  'dfs.client.failover.max.attempts': 1_000_000,
  'dfs.client.retry.max.attempts': 1_000_000,
  'dfs.client.failover.sleep.base.millis': 20,
  'dfs.client.failover.sleep.max.millis': 50,
  'ipc.client.connect.timeout': 500,
  'ipc.client.rpc-timeout.ms': 1000,
};

/** A JournalNode and NameNodes, which all start as standbys. Nothing that is written needs a DataNode. */
export async function hdfsRig(directory: string, places: HdfsPlaces) {
  const site = await Site.create(directory, 'hadoop');
  const shared = sharedSettings(site, places);
  const files = (own: Settings = {}) => ({
    ...places.files,
    'core-site.xml': { 'fs.defaultFS': `hdfs://${NAMESERVICE}`, ...places.files?.['core-site.xml'] },
    'hdfs-site.xml': { ...shared, ...own },
  });

  const journalNode = site.daemon('journalnode', places.journalNode, files(), ['hdfs', 'journalnode']);
  const nameNodes = places.nameNodes.map((place, index) => {
    const id = `nn${index + 1}`;
    const own = { 'dfs.ha.namenode.id': id, 'dfs.namenode.name.dir': `file://${site.path(id, 'name')}` };
    return site.daemon(id, place, files(own), ['hdfs', 'namenode']);
  });
  const confDir = site.configure('client', files());
  const eager = site.configure('writer', files(EAGER_CLIENT));
  const hdfs = (...words: string[]) => site.command('hdfs', site.path('nn1', 'conf'), ...words);
  const zkfcOf = (nameNode: Daemon): Daemon => ({
    ...nameNode,
    name: `${nameNode.name}-zkfc`,
    port: portOf(nameNode, 2),
    start: `exec ${site.command('hdfs', nameNode.confDir, 'zkfc')}`,
  });

  return {
    bin: site.bin,
    confDir,
    journalNode,
    nameNodes,
    /** Run once, when the JournalNode listens and before any NameNode starts. */
    format: [
      hdfs('namenode', '-format', '-force', '-nonInteractive'),
      ...nameNodes
        .slice(1)
        .map(({ name }) => `cp -R ${quote(site.path('nn1', 'name'))} ${quote(site.path(name))}`),
    ].join(' && '),
    zkfc: places.zooKeeper && {
      zooKeeper: site.zooKeeper(places.zooKeeper, 'hdfs'),
      /** Run once, when ZooKeeper listens. */
      format: hdfs('zkfc', '-formatZK', '-force'),
      controllers: nameNodes.map(zkfcOf),
    },
    /** Prints "NUMBER MILLISECONDS_SINCE_1970" for each acknowledged write, until it is killed. */
    write: `exec ${site.command('hdfs', eager, 'Writer', 'write')}`,
    /** Reads what `write` printed, and fails unless every one of those writes is there. */
    verify: site.command('hdfs', eager, 'Writer', 'verify'),
  };
}

/** When each write was acknowledged, from what `write` has printed so far. */
export function writeTimes(printed: string): number[] {
  return (printed.match(/(?<= )\d+(?=\n)/g) ?? []).map(Number);
}

function sharedSettings(site: Site, { journalNode, nameNodes, zooKeeper, settings }: HdfsPlaces): Settings {
  const addresses = nameNodes.map((place, index) => ({
    [`dfs.namenode.rpc-address.${NAMESERVICE}.nn${index + 1}`]: addressOf(place),
    [`dfs.namenode.http-address.${NAMESERVICE}.nn${index + 1}`]: addressOf(place, 1),
    [`dfs.namenode.https-address.${NAMESERVICE}.nn${index + 1}`]: addressOf(place, 1),
    ...(zooKeeper && { [`dfs.ha.zkfc.port.${NAMESERVICE}.nn${index + 1}`]: portOf(place, 2) }),
  }));
  return {
    'dfs.nameservices': NAMESERVICE,
    [`dfs.ha.namenodes.${NAMESERVICE}`]: nameNodes.map((_, index) => `nn${index + 1}`).join(),
    ...merged(addresses),
    'dfs.namenode.shared.edits.dir': `qjournal://${addressOf(journalNode)}/${NAMESERVICE}`,
    'dfs.journalnode.rpc-address': addressOf(journalNode),
    'dfs.journalnode.http-address': addressOf(journalNode, 1),
    'dfs.journalnode.edits.dir': site.path('journalnode', 'edits'),
    'dfs.journalnode.enable.sync': false,
    [`dfs.client.failover.proxy.provider.${NAMESERVICE}`]:
      'org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider',
    'dfs.ha.fencing.methods': 'shell(/bin/true)',
    ...(zooKeeper && {
      'dfs.ha.automatic-failover.enabled': true,
      'ha.zookeeper.quorum': addressOf(zooKeeper),
    }),
    ...settings,
  };
}
