import { once } from 'node:events';
import { cpSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { messageOf } from '../../lib/base/errors.ts';
import { SECOND } from '../../lib/base/time.ts';
import { quote } from '../../lib/guard/shell.ts';
import type { Rig } from '../../test/support/network/rig.ts';
import type { Cluster, Contender } from '../row.ts';
import { CONTROL, NEEDS, PROGRAMS, startClient } from '../service.ts';
import { until } from '../until.ts';
import { cib, corosyncConf } from './pacemaker-settings.ts';
import { addPair, FLOATING_IP, markOf, type PeerHost } from './peer-host.ts';

const AGENTS = '/usr/lib/ocf/resource.d';

/** A node is lost after the token's timeout, 3 s by default, and then 1.2 times that for a consensus. */
export const PACEMAKER = pacemaker('Pacemaker', 4500);
/** The token is the only timing that AWS's guide for SAP on RHEL gives Corosync. */
export const AWS_PACEMAKER = {
  ...pacemaker("Pacemaker, AWS's guide", 23 * SECOND, 15 * SECOND),
  pausesLike: PACEMAKER,
};

/** Two nodes with a promotable service, an address and fencing. It may recover the service where it was. */
function pacemaker(name: string, blip: number, tokenMs?: number): Contender {
  return {
    name,
    periodMs: 10 * SECOND,
    cycleFrom: 'settling',
    runs: { crash: 3, freeze: 3, 'host-loss': 4 },
    cores: 0.2,
    aloneFor: ['switchover'],
    search: { blip, pause: 20 * SECOND, stepMs: 500 },
    needs: {
      ...NEEDS,
      corosync: 'corosync',
      pacemakerd: 'pacemaker',
      crm_mon: 'pacemaker-cli-utils',
      [`${AGENTS}/heartbeat/IPaddr2`]: 'resource-agents',
    },
    start: (rig) => start(rig, tokenMs),
  };
}

/** Returns the script that starts a node. Our agents are laid over the system's, for that node alone. */
function install(directory: string, hosts: PeerHost[], tokenMs?: number): string {
  cpSync(join(PROGRAMS, 'resource-agent.sh'), join(directory, 'agents/bench/service'));
  cpSync(join(PROGRAMS, 'fence-agent.sh'), join(directory, 'sbin/fence_bench'));
  writeFileSync(join(directory, 'corosync.conf'), corosyncConf(hosts, tokenMs));
  writeFileSync(join(directory, 'cib.xml'), cib(hosts));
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

/** The fence device's other end. Returns what counts its uses. */
async function openPowerSwitch(path: string, hosts: PeerHost[]): Promise<() => number> {
  let uses = 0;
  const server = createServer(({ url }, response) => {
    uses++;
    const victim = hosts.find(({ name }) => url === `/${name}`);
    if (!victim) response.writeHead(404).end();
    else if (!victim.isOn) response.end();
    else void victim.powerOff().then(() => response.end());
  });
  await once(server.listen(path).unref(), 'listening');
  return () => uses;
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

async function start(rig: Rig, tokenMs?: number): Promise<Cluster> {
  const POWER_SWITCH = join(rig.directory, 'power');
  const hosts = await addPair(rig, { POWER_SWITCH });
  const script = install(join(rig.directory, 'pacemaker'), hosts, tokenMs);
  const stops = await openPowerSwitch(POWER_SWITCH, hosts);
  async function boot(host: PeerHost): Promise<void> {
    await host.boot();
    host.start(script);
  }
  const steady = (except?: PeerHost) =>
    until(
      'Pacemaker to settle',
      async () => {
        // Pacemaker also fences a node that is slow to join, and may fence one long after a blip.
        for (const host of hosts.filter(({ isOn }) => !isOn)) await host.powerOff().then(() => boot(host));
        const state = await steadyState(hosts);
        return state?.promoted !== except && state;
      },
      { everyMs: 500 },
    ).catch(async (error: unknown) => {
      throw new Error(
        `${messageOf(error)} The hosts say: ${await markOf(hosts, 'timeout 5 crm_mon --one-shot')}`,
      );
    });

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
    disturb: (disturbance) => victim.disturb(rig, disturbance),
    async mark() {
      await steady();
      return markOf(hosts, `cat /run/service.pid; ${CONTROL} active --max-time 5 || echo standby`);
    },
    stops,
    async heal(fault) {
      await steady();
      await (fault === 'switchover' ? unban(victim) : victim.run('crm_resource --cleanup'));
    },
  };
}
