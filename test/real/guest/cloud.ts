/** The local cloud on network hosts, where one instance is a guest with a kernel of its own. */
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { quote } from '../../../lib/guard/shell.ts';
import { type LocalCloud, startLocalCloud } from '../../../lib/local/cloud.ts';
import type { Host, HostSpec } from '../../../lib/local/hosts/host.ts';
import { createWorkspace } from '../../../lib/local/os/workspace.ts';
import { Fabric } from '../../support/network/fabric.ts';
import { Machine } from '../../support/network/machine.ts';
import { VpcNetwork } from '../../support/network/vpc-network.ts';
import { requirePrograms } from '../needs.ts';
import { Guest } from './guest.ts';
import { buildImage } from './image.ts';

/** The guest has the given `files`, and runs its group's `local.boot` and SSM commands, but no lease agent. */
export async function startCloudWithGuest(
  configFile: string,
  instanceId: string,
  files: Record<string, string>,
) {
  requirePrograms({ ip: 'iproute2', nft: 'nftables', nsenter: 'util-linux' });
  const fabric = await Fabric.create();
  const workspace = createWorkspace();
  const machines: Machine[] = [];
  const hosts = new VpcNetwork({
    fabric,
    directory: workspace.path,
    async addMachine(plan) {
      const machine = await Machine.create(fabric, plan);
      machines.push(machine);
      return machine;
    },
  });
  let cloud: LocalCloud | undefined;
  let guest: Guest | undefined;
  onTestFinished(async () => {
    await cloud?.close();
    hosts.close();
    await workspace.remove();
    await Promise.all([...machines, fabric].map(({ namespace }) => namespace.close()));
  });

  const directory = join(workspace.path, 'guest');
  mkdirSync(directory);
  const image = await buildImage(directory, files);

  async function guestHost(plan: HostSpec): Promise<Host> {
    const [service] = plan.services;
    // Or the local cloud would start an agent of its own, on its stand-in for a watchdog.
    service.isLeased = false;
    const outer = await hosts.host({ ...plan, services: [] });
    return {
      ...outer,
      async boot() {
        await outer.boot();
        guest = await Guest.boot(hosts.nodes.get(instanceId), image, directory, service.ports);
        await guest.run(`sh -c ${quote(service.boot)} >&2 & echo $! >/run/service.pid`);
      },
      run: (_group, script) => guest.attempt(script),
    };
  }

  cloud = await startLocalCloud({
    configFile,
    network: {
      host: (plan) => (plan.instanceId === instanceId ? guestHost(plan) : hosts.host(plan)),
      open: (vpc, url) => hosts.open(vpc, url),
      watcher: (name) => hosts.watcher(name),
      follow: () => hosts.follow(),
      reachesAws: (id) => hosts.reachesAws(id),
    },
  });
  const { port } = hosts.nodes.get(instanceId);
  return {
    cloud,
    guest,
    /** Parts the guest from the watchers, the table and SSM. */
    cutOff: () =>
      fabric.cut([
        { from: port, to: 'everyone', share: 1 },
        { from: 'everyone', to: port, share: 1 },
      ]),
  };
}
