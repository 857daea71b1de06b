import { probePorts } from '../spec/deployment.ts';
import type { GroupSpec } from '../spec/group.ts';

/** The port that clients and the other nodes use. */
export function servicePort(spec: GroupSpec): number {
  return spec.local?.port ?? probePorts(spec)[0] ?? 0;
}

/** Every port on which the group's nodes listen, the health probe's first. */
export function groupPorts(spec: GroupSpec): number[] {
  const own = spec.local?.port;
  return [...new Set([...probePorts(spec), ...(own === undefined ? [] : [own])])];
}
