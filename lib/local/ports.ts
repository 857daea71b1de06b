import { probePorts, servicePorts } from '../spec/deployment.ts';
import type { GroupSpec } from '../spec/group.ts';

const SPARE_PORT = 8080;

/** The port that clients and the other nodes use. */
export function servicePort(spec: GroupSpec): number {
  return spec.local?.port ?? servicePorts(spec)[0] ?? SPARE_PORT;
}

/** Every port on which the group's nodes listen, the health probe's first. */
export function groupPorts(spec: GroupSpec): number[] {
  return [...new Set([...servicePorts(spec), servicePort(spec), ...probePorts(spec)])];
}
