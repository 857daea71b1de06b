import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quote } from '../../../../lib/guard/shell.ts';
import { addressOf, type Place, portOf, type Settings, Site } from './site.ts';

export interface HbasePlaces {
  zooKeeper: Place;
  /** The port is HTTP, and port 1 is RPC. */
  masters: Place[];
  regionServer: Place;
  /** For how many seconds /jmx shows an old role. By default it is HBase's own, 10. */
  metricsPeriod?: number;
  /** Laid over every hbase-site.xml. */
  settings?: Settings;
}

/** Masters with HBase's own 90 s session. The active finishes initialising once the region server is up. */
export async function hbaseRig(directory: string, places: HbasePlaces) {
  const site = await Site.create(directory, 'hbase');
  const files = (name: string, own: Settings = {}) => ({
    'hbase-site.xml': {
      'hbase.cluster.distributed': true,
      'hbase.rootdir': `file://${site.path('root')}`,
      'hbase.tmp.dir': site.path(name, 'data'),
      'hbase.zookeeper.quorum': addressOf(places.zooKeeper),
      'hbase.unsafe.stream.capability.enforce': false,
      'hbase.wal.provider': 'filesystem',
      'hbase.regionserver.handler.count': 4,
      'hbase.master.wait.on.regionservers.maxtostart': 1,
      ...own,
      ...places.settings,
    },
  });

  const masters = places.masters.map((place, index) => {
    const name = `master${index + 1}`;
    const daemon = site.daemon(name, place, files(name, masterSettings(place)), ['hbase', 'master', 'start']);
    // The jars lack the web applications. /jmx needs only their directories, on the class path.
    for (const application of ['master', 'static']) {
      mkdirSync(join(daemon.confDir, 'hbase-webapps', application), { recursive: true });
    }
    const metrics = `*.period=${places.metricsPeriod ?? 10}\n`;
    writeFileSync(join(daemon.confDir, 'hadoop-metrics2-hbase.properties'), metrics);
    const znodeFile = site.path(name, 'master.znode');
    const start = `export HBASE_ZNODE_FILE=${quote(znodeFile)}; ${daemon.start}`;
    return { ...daemon, start, rpcPort: portOf(place, 1), znodeFile };
  });
  const worker = files('regionserver', regionServerSettings(places.regionServer));

  return {
    bin: site.bin,
    confDir: site.configure('client', files('client')),
    zooKeeper: site.zooKeeper(places.zooKeeper, 'hbase'),
    masters,
    regionServer: site.daemon('regionserver', places.regionServer, worker, [
      'hbase',
      'regionserver',
      'start',
    ]),
  };
}

function masterSettings(place: Place): Settings {
  return {
    'hbase.master.hostname': place.host,
    'hbase.master.info.bindAddress': place.host,
    'hbase.master.info.port': place.port,
    'hbase.master.ipc.address': place.host,
    'hbase.master.port': portOf(place, 1),
    'hbase.regionserver.info.port': -1,
  };
}

function regionServerSettings(place: Place): Settings {
  return {
    'hbase.unsafe.regionserver.hostname': place.host,
    'hbase.regionserver.ipc.address': place.host,
    'hbase.regionserver.port': place.port,
    'hbase.regionserver.info.port': -1,
  };
}
