/** Works out what the local cloud must create for a file. */
import { probePorts } from '../aws/setup/probe-rules.ts';
import { UsageError } from '../cli/errors.ts';
import type { Config } from '../config/load.ts';
import { type GroupSpec, isCold } from '../core/spec.ts';
import type { HostedService } from './hosts/host.ts';

export interface PlannedInstance {
  instanceId: string;
  zone: string;
  subnetId: string | undefined;
  privateIp: string;
  /** Those that the groups' addresses name in `via`. */
  secondaryIps: string[];
  sourceDestCheck: boolean;
  services: HostedService[];
}

export function planInstances({ groups, subnetIds }: Config): PlannedInstance[] {
  const instances = new Map<string, PlannedInstance>();
  const addresses = Object.values(groups).flatMap(({ spec }) => spec.addresses);
  const named = new Set(addresses.flatMap(({ privateIp, via = {} }) => [privateIp, ...Object.values(via)]));
  let serial = 10;
  function freeIp(subnet: number): string {
    const ip = `10.${subnet}.${Math.floor(serial / 256)}.${serial++ % 256}`;
    return named.has(ip) ? freeIp(subnet) : ip;
  }
  for (const [group, { spec }] of Object.entries(groups)) {
    checkBootable(group, spec);
    const sharesSubnet = spec.addresses.some(({ privateIp }) => privateIp !== undefined);
    for (const [position, [node, { instanceId }]] of Object.entries(spec.nodes).entries()) {
      const subnet = sharesSubnet ? 0 : position % subnetIds.length;
      const instance = instances.get(instanceId) ?? {
        instanceId,
        zone: zoneOf(subnet),
        subnetId: subnetIds[subnet],
        privateIp: freeIp(subnet),
        secondaryIps: [],
        sourceDestCheck: true,
        services: [],
      };
      instance.services.push(serviceOf(group, node, spec));
      const landings = spec.addresses.flatMap(({ via }) => via?.[node] ?? []);
      instance.secondaryIps = [...new Set([...instance.secondaryIps, ...landings])];
      if (spec.addresses.some(({ route }) => route)) instance.sourceDestCheck = false;
      instances.set(instanceId, instance);
    }
  }
  return [...instances.values()];
}

export function zoneOf(subnet: number): string {
  return `us-east-1${zoneLetter(subnet)}`;
}

export function zoneLetter(subnet: number): string {
  return String.fromCodePoint('a'.charCodeAt(0) + subnet);
}

function serviceOf(group: string, node: string, spec: GroupSpec): HostedService {
  const isLeased = spec.fencing.methods.includes('lease');
  return {
    group,
    node,
    boot: spec.local?.boot,
    units: spec.service?.systemd,
    isLeased,
    ports: probePorts(spec),
  };
}

/** Only a cold service that its own promote command starts can do without. */
function checkBootable(group: string, spec: GroupSpec): void {
  if (spec.local || (isCold(spec) && spec.service?.commands)) return;
  throw new UsageError(
    `The group ${group} has no local.boot, so its nodes would run nothing. ` +
      'Add "local: { boot: COMMAND }" with a command that starts the service on $HOST:$PORT.',
  );
}
