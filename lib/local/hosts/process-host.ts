import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type Listener, reservePort } from '../os/loopback.ts';
import { killOwned } from '../os/processes.ts';
import type { HostKind } from './host.ts';
import { ServiceProcesses } from './service-processes.ts';

/** A host that is only processes of this machine, listening on loopback ports of their own. */
export const processHost: HostKind = async (plan) => {
  const reserved = new Map<number, Listener>();
  for (const port of new Set(plan.services.flatMap(({ ports }) => ports))) {
    reserved.set(port, await reservePort());
  }
  const runDirectory = join(plan.directory, 'run');
  const env = {
    ...plan.env,
    ...Object.fromEntries([...reserved].map(([own, { port }]) => [`PORT_${own}`, String(port)])),
    UNDERSTUDY_STATE_DIR: join(plan.directory, 'state'),
    UNDERSTUDY_RUN_DIR: runDirectory,
  };
  const services = new Map(
    plan.services.map((service) => [service.group, new ServiceProcesses(service, { ...plan, env })]),
  );

  function serviceOf(group: string): ServiceProcesses {
    const service = services.get(group);
    if (!service) throw new Error(`This host is not in the group ${group}.`);
    return service;
  }

  return {
    boot() {
      rmSync(runDirectory, { recursive: true, force: true });
      for (const directory of [runDirectory, env.UNDERSTUDY_STATE_DIR]) {
        mkdirSync(directory, { recursive: true });
      }
      for (const service of services.values()) service.boot();
    },
    powerOff: () => killOwned(plan.directory),
    portFor: (port) => reserved.get(port)?.port,
    async run(group, script, timeoutMs) {
      try {
        return await serviceOf(group).run(script, timeoutMs);
      } catch (error) {
        return { exitCode: 1, stdout: '', stderr: String(error) };
      }
    },
    crash: (group) => serviceOf(group).crash(),
    freeze: (group) => serviceOf(group).freeze(),
    revive: (group) => serviceOf(group).revive(),
    close() {
      for (const listener of reserved.values()) listener.close();
    },
  };
};
