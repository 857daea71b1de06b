import { z } from 'zod';
import { SECOND } from '../../lib/base/time.ts';
import { quote } from '../../lib/guard/shell.ts';
import { MONITORED, PORTS } from '../../test/support/databases/drivers.ts';
import type { PeerHost } from '../contenders/peer-host.ts';
import type { Contender } from '../row.ts';
import { NEEDS_OF, runsOfEach } from './common.ts';
import { DISK, GIVE_UP_MS, type PeerSoftware, startPeers } from './peer-cluster.ts';

interface Settings {
  downAfterMs: number;
  /** After a split vote, the sentinels wait for twice this. */
  failoverTimeoutMs: number;
}

const SENTINEL_PORT = 26_379;
const PID_FILE = '/run/redis.pid';

/** As in its sample configuration. */
export const SENTINEL = sentinel('Sentinel', { downAfterMs: 30 * SECOND, failoverTimeoutMs: 180 * SECOND });
export const TUNED_SENTINEL = sentinel('Sentinel, tuned', {
  downAfterMs: SECOND,
  failoverTimeoutMs: 10 * SECOND,
});

function sentinel(name: string, settings: Settings): Contender {
  return {
    name,
    periodMs: SECOND,
    runs: runsOfEach(3),
    giveUpMs: GIVE_UP_MS,
    needs: { ...NEEDS_OF.redis, 'redis-sentinel': 'redis-sentinel' },
    start: (rig) => startPeers(rig, (hosts) => software(hosts, settings)),
  };
}

/** Both programs keep their state in these files, so they are written only once. Snapshots are as Redis ships them. */
function configure(host: PeerHost, first: PeerHost, settings: Settings): string {
  const primary = `${first.machine.ip} ${PORTS.redis}`;
  const files = {
    redis: [`pidfile ${PID_FILE}`, ...(host === first ? [] : [`replicaof ${primary}`])],
    sentinel: [
      `port ${SENTINEL_PORT}`,
      'pidfile /run/sentinel.pid',
      `sentinel monitor ${MONITORED} ${primary} 2`,
      `sentinel down-after-milliseconds ${MONITORED} ${settings.downAfterMs}`,
      `sentinel failover-timeout ${MONITORED} ${settings.failoverTimeoutMs}`,
    ],
  };
  return Object.entries(files)
    .map(([name, own]) => {
      const lines = ['daemonize yes', 'protected-mode no', `dir ${DISK}`, `logfile ${name}.log`, ...own];
      return `[ -e ${DISK}/${name}.conf ] || echo ${quote(lines.join('\n'))} >${DISK}/${name}.conf`;
    })
    .join('\n');
}

const known = z.object({ ip: z.string(), flags: z.string(), 'master-link-status': z.string().optional() });

/** The primary's address, if this sentinel sees nothing amiss. */
async function primaryAccordingTo(host: PeerHost): Promise<string | undefined> {
  const ask = async (what: string): Promise<unknown> =>
    JSON.parse(await host.run(`redis-cli -p ${SENTINEL_PORT} --json SENTINEL ${what} ${MONITORED}`));
  const primary = known.parse(await ask('MASTER'));
  const replicas = z.array(known).parse(await ask('REPLICAS'));
  const sentinels = z.array(known).parse(await ask('SENTINELS'));
  const linked = replicas.filter((one) => one.flags === 'slave' && one['master-link-status'] === 'ok');
  const voting = sentinels.filter(({ flags }) => flags === 'sentinel');
  return primary.flags === 'master' && linked.length === 2 && voting.length === 2 ? primary.ip : undefined;
}

function software(hosts: PeerHost[], settings: Settings): PeerSoftware {
  const startRedis = (host: PeerHost) =>
    host.run(`while [ -e ${PID_FILE} ] && [ -e "/proc/$(cat ${PID_FILE})" ]; do sleep 0.01; done
      redis-server ${DISK}/redis.conf`);
  return {
    database: 'redis',
    sentinelPort: SENTINEL_PORT,
    async start(host) {
      await host.run(configure(host, hosts[0] ?? host, settings));
      await startRedis(host);
      await host.run(`redis-sentinel ${DISK}/sentinel.conf`);
    },
    pids: `$(cat ${PID_FILE})`,
    restart: startRedis,
    repair: startRedis,
    async steadyPrimary() {
      const named = await Promise.all(hosts.map(primaryAccordingTo));
      return hosts.find(({ machine }) => named.every((ip) => ip === machine.ip));
    },
    switchOver: (primary) => primary.run(`redis-cli -e -p ${SENTINEL_PORT} SENTINEL FAILOVER ${MONITORED}`),
  };
}
