import { addressOf, merged, type Place, type Settings, Site } from './site.ts';

export interface YarnPlaces {
  /** They are named rm1, rm2 and so on. The port is the admin port, and port 1 is HTTP. */
  resourceManagers: Place[];
  /** Port 1 is HTTP. */
  nodeManager: Place;
  /** Holds the state store. Without it, that is on the file system. */
  zooKeeper?: Place;
  /** Laid over every yarn-site.xml. */
  settings?: Settings;
}

const RM = 'yarn.resourcemanager';
const RM_ADDRESSES = [
  'admin.address',
  'webapp.address',
  'address',
  'scheduler.address',
  'resource-tracker.address',
];

const SCHEDULER = {
  'yarn.scheduler.capacity.root.queues': 'default',
  'yarn.scheduler.capacity.root.default.capacity': 100,
  'yarn.scheduler.capacity.maximum-am-resource-percent': 1,
};

const EAGER_CLIENTS = {
  [`${RM}.connect.retry-interval.ms`]: 200,
  'ipc.client.connect.timeout': 500,
  'ipc.client.rpc-timeout.ms': 2000,
};

/** ResourceManagers, which all start as standbys and share a state store. */
export async function yarnRig(directory: string, places: YarnPlaces) {
  const site = await Site.create(directory, 'hadoop');
  const shared = sharedSettings(site, places);
  const files = (own: Settings = {}) => ({
    'yarn-site.xml': { ...shared, ...own },
    'capacity-scheduler.xml': SCHEDULER,
  });
  const eager = site.configure('application', files(EAGER_CLIENTS));
  const heartbeats = site.path('application', 'heartbeats');
  const master = `exec ${site.command('yarn', eager, 'LongRunner', 'master', heartbeats)}`;
  const worker = files({ ...EAGER_CLIENTS, ...nodeManagerSettings(site, places.nodeManager) });

  return {
    bin: site.bin,
    confDir: site.configure('client', files()),
    resourceManagers: places.resourceManagers.map((place, index) => {
      const id = `rm${index + 1}`;
      return site.daemon(id, place, files({ [`${RM}.ha.id`]: id }), ['yarn', 'resourcemanager']);
    }),
    zooKeeper: places.zooKeeper && site.zooKeeper(places.zooKeeper, 'yarn'),
    nodeManager: site.daemon('nodemanager', places.nodeManager, worker, ['yarn', 'nodemanager']),
    /** Prints the id of an application once it runs. It has one attempt, so it cannot be restarted unseen. */
    submit: site.command('yarn', eager, 'LongRunner', 'submit', master),
    /** Prints "ID STATE ATTEMPT" for each application. */
    report: site.command('yarn', eager, 'LongRunner', 'report'),
    /** Prints "active" or "standby", as that ResourceManager itself says. */
    stateOf: (id: string) => site.command('yarn', eager, 'rmadmin', '-getServiceState', id),
    /** A file that gains "PID MILLISECONDS_SINCE_1970" whenever the application has heard from the active. */
    heartbeats,
  };
}

function sharedSettings(site: Site, { resourceManagers, zooKeeper, settings }: YarnPlaces): Settings {
  const addresses = resourceManagers.flatMap((place, index) =>
    RM_ADDRESSES.map((key, port) => ({ [`${RM}.${key}.rm${index + 1}`]: addressOf(place, port) })),
  );
  return {
    [`${RM}.ha.enabled`]: true,
    [`${RM}.ha.automatic-failover.enabled`]: false,
    [`${RM}.ha.rm-ids`]: resourceManagers.map((_, index) => `rm${index + 1}`).join(),
    [`${RM}.cluster-id`]: 'rig',
    ...merged(addresses),
    [`${RM}.recovery.enabled`]: true,
    ...(zooKeeper ? zooKeeperStore(zooKeeper) : fileStore(site)),
    [`${RM}.client.thread-count`]: 4,
    [`${RM}.scheduler.client.thread-count`]: 4,
    [`${RM}.resource-tracker.client.thread-count`]: 4,
    ...settings,
  };
}

function fileStore(site: Site): Settings {
  return { [`${RM}.fs.state-store.uri`]: `file://${site.path('state-store')}` };
}

function zooKeeperStore(place: Place): Settings {
  return {
    [`${RM}.store.class`]: 'org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore',
    'hadoop.zk.address': addressOf(place),
  };
}

function nodeManagerSettings(site: Site, place: Place): Settings {
  return {
    'yarn.nodemanager.hostname': place.host,
    'yarn.nodemanager.address': addressOf(place),
    'yarn.nodemanager.webapp.address': addressOf(place, 1),
    'yarn.nodemanager.localizer.address': addressOf(place, 2),
    'yarn.nodemanager.log-dirs': site.path('nodemanager', 'logs'),
    'yarn.nodemanager.vmem-check-enabled': false,
    'yarn.nodemanager.disk-health-checker.enable': false,
    // The mark lets whoever started the NodeManager find its containers too.
    'yarn.nodemanager.env-whitelist': 'PATH,UNDERSTUDY_LOCAL_OWNER',
  };
}
