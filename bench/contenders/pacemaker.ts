import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { SECOND } from '../../lib/base/time.ts';
import { quote } from '../../lib/guard/shell.ts';
import type { Rig } from '../../test/support/network/rig.ts';
import type { Cluster, Contender } from '../row.ts';
import { NEEDS, PROGRAMS, startClient } from '../service.ts';
import { until } from '../until.ts';
import { cib, corosyncConf } from './pacemaker-settings.ts';
import { addPair, FLOATING_IP, type PeerHost } from './peer-host.ts';

const AGENTS = '/usr/lib/ocf/resource.d';

/** Two nodes with a promotable service, an address and fencing. It may recover the service where it was. */
export function pacemaker({ thresholdMs }: { thresholdMs?: number } = {}): Contender {
  return {
    name: 'Pacemaker',
    periodMs: thresholdMs ?? 10 * SECOND,
    runs: thresholdMs ? {} : { crash: 3, freeze: 3, 'host-loss': 4 },
    needs: {
      ...NEEDS,
      corosync: 'corosync',
      pacemakerd: 'pacemaker',
      crm_mon: 'pacemaker-cli-utils',
      [`${AGENTS}/heartbeat/IPaddr2`]: 'resource-agents',
    },
    start: (rig) => start(rig, thresholdMs),
  };
}

/** Returns the script that starts a node. Our agents are laid over the system's, for that node alone. */
function install(directory: string, hosts: PeerHost[], thresholdMs?: number): string {
  cpSync(join(PROGRAMS, 'resource-agent.sh'), join(directory, 'agents/bench/service'));
  cpSync(join(PROGRAMS, 'fence-agent.sh'), join(directory, 'sbin/fence_bench'));
  writeFileSync(join(directory, 'corosync.conf'), corosyncConf(hosts, thresholdMs));
  writeFileSync(join(directory, 'cib.xml'), cib(hosts, thresholdMs));
  return `
cd ${quote(directory)}
mount -n -t overlay -o lowerdir=agents:${AGENTS} overlay ${AGENTS}
mount -n -t overlay -o lowerdir=sbin:/usr/sbin overlay /usr/sbin
mkdir -p /run/resource-agents /var/log/pacemaker /var/lib/corosync
for part in cib cores pengine; do mkdir -p /var/lib/pacemaker/$part; done
cp cib.xml /var/lib/pacemaker/cib
chown -R hacluster:haclient /var/lib/pacemaker /var/log/pacemaker
corosync -c "$PWD/corosync.conf"
exec pacemakerd`;
}

/** The fence device's other end. */
async function openPowerSwitch(path: string, hosts: PeerHost[]): Promise<void> {
  const server = createServer(({ url }, response) => {
    const victim = hosts.find(({ name }) => url === `/${name}`);
    if (!victim) response.writeHead(404).end();
    else if (!victim.isOn) response.end();
    else void victim.powerOff().then(() => response.end());
  });
  await once(server.listen(path).unref(), 'listening');
}

/** The promoted host, once both are members and nothing is left to do. */
async function steadyState(hosts: [PeerHost, PeerHost]) {
  // Both commands fail while the cluster forms.
  const ask = (command: string) => hosts[0].run(`timeout 5 ${command}`).catch(() => '');
  const status = await ask('crm_mon --one-shot');
  const [, coordinator] = /Current DC: (\w) .*address[^\n]*Started.*Unpromoted: \[ \w \]/s.exec(status) ?? [];
  if (!coordinator || !(await ask(`crmadmin --status ${coordinator}`)).includes('S_IDLE')) return undefined;
  const promoted = hosts.find(({ name }) => status.includes(`* Promoted: [ ${name} ]`));
  return promoted && { promoted, isCoordinator: promoted.name === coordinator };
}

const ban = (host: PeerHost) =>
  host.run(`crm_resource --resource roles --ban --promoted --node ${host.name}`);
const unban = (host: PeerHost) => host.run('crm_resource --resource roles --clear');

async function start(rig: Rig, thresholdMs?: number): Promise<Cluster> {
  const POWER_SWITCH = join(rig.directory, 'power');
  const hosts = await addPair(rig, { POWER_SWITCH });
  const script = install(join(rig.directory, 'pacemaker'), hosts, thresholdMs);
  await openPowerSwitch(POWER_SWITCH, hosts);
  async function boot(host: PeerHost): Promise<void> {
    await host.boot();
    host.start(script);
  }
  const steady = (except?: PeerHost) =>
    until(
      'Pacemaker to settle',
      async () => {
        const state = await steadyState(hosts);
        return state?.promoted !== except && state;
      },
      { everyMs: 500 },
    );

  await Promise.all(hosts.map(boot));
  let [victim] = hosts;
  let strikesCoordinator = true;
  return {
    answers: startClient(await rig.addHost(), FLOATING_IP),
    // Losing the coordinator can cost more, and a survivor is always that. So the two cases take turns.
    async settle() {
      strikesCoordinator = !strikesCoordinator;
      const { promoted, isCoordinator } = await steady();
      victim = promoted;
      if (isCoordinator === strikesCoordinator) return;
      await ban(promoted);
      await steady(promoted);
      await unban(promoted);
      victim = (await steady()).promoted;
    },
    async inject(fault) {
      await (fault === 'switchover' ? ban(victim) : victim.suffer(fault));
    },
    async heal(fault) {
      if (!victim.isOn) await boot(victim);
      else if (fault === 'switchover') await unban(victim);
      else await steady().then(() => victim.run('crm_resource --cleanup'));
    },
  };
}
