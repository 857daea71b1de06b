/** Sets up the servers of the kinds of service that the local cloud can run without a `local.boot`. */
import { randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../base/errors.ts';
import { MINUTE } from '../base/time.ts';
import type { Config } from '../config/load.ts';
import type { LocalInstallation } from '../guard/service-scripts.ts';
import { scriptsOf } from '../spec/document.ts';
import type { GroupSpec } from '../spec/group.ts';
import type { InstanceSpec } from './instances.ts';
import type { Vpc } from './vpc.ts';

export function installationOf(spec: GroupSpec): LocalInstallation | undefined {
  return spec.local?.boot || !spec.service ? undefined : scriptsOf(spec).local;
}

/** Gives those services their boot commands and directories. */
export function prepareServers({ groups }: Config, instances: InstanceSpec[], workspace: string): void {
  const secret = randomUUID();
  for (const [index, service] of instances.flatMap(({ services }) => services).entries()) {
    const spec = groups[service.group]?.spec;
    const installation = spec?.nodes[service.node] && installationOf(spec);
    if (!installation) continue;
    // The path is short, since a socket's may have only a hundred characters.
    const directory = join(workspace, String(index));
    mkdirSync(directory, { mode: 0o700 });
    // Under root, a server may run as an account of its own.
    if (process.getuid?.() === 0) chmodSync(workspace, 0o711);
    service.boot = `${installation.script}\nboot`;
    service.variables = {
      ...installation.variables(directory),
      LOCAL_DIRECTORY: directory,
      LOCAL_FIRST_NODE: spec.firstActive ?? '',
      LOCAL_SECRET: secret,
    };
  }
}

/** Makes the first node a primary, and the others its standbys. */
export async function installServers({ groups }: Config, vpc: Vpc): Promise<void> {
  for (const [group, { spec }] of Object.entries(groups)) {
    const { script } = installationOf(spec) ?? {};
    const { firstActive = '' } = spec;
    if (script === undefined) continue;
    async function install(node: string): Promise<void> {
      const { host } = vpc.instance(vpc.instanceIdOf(group, node));
      const { exitCode, stderr } = await host.run(group, `${script}\ninstall`, 2 * MINUTE);
      if (exitCode !== 0) throw new UsageError(`Node ${node} of ${group} cannot be set up. ${stderr.trim()}`);
    }
    await install(firstActive);
    for (const node of Object.keys(spec.nodes)) if (node !== firstActive) await install(node);
  }
}
