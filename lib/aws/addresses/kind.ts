import type { Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { Finding } from '../../core/findings.ts';
import type { Landing } from '../../core/landing.ts';

/** A node, and where on it an address goes. */
export interface Target extends Landing {
  node: string;
  instanceId: string;
}

/** One kind of address. `Spec` is what a user writes under that kind's key. */
export interface AddressKind<Spec> {
  locate(address: Spec, hosts: Record<string, Host>): Promise<Placement>;
  move(address: Spec, seen: Placement, to: Omit<Target, 'node'>): Promise<void>;
  preflight(address: Spec, targets: Target[]): Promise<Finding[]>;
}

/**
 * The instance that has an address, or else its interface. EC2 names no instance for a detached interface, such as
 * one that has outlived a terminated node, so a node is known by the interfaces that it was deployed with too.
 */
export function holderOf(
  { InstanceId, NetworkInterfaceId }: { InstanceId?: string; NetworkInterfaceId?: string },
  hosts: Record<string, Host>,
): string | undefined {
  const owner = Object.values(hosts).find((host) =>
    [host, ...(host.landings ?? [])].some(({ interfaceId }) => interfaceId === NetworkInterfaceId),
  );
  return InstanceId || (owner?.instanceId ?? NetworkInterfaceId);
}

/** Any interface of a node counts, so that an address found working there is left alone. */
export function heldBy(holder: string | undefined, hosts: Record<string, Host>): Placement {
  const node = Object.keys(hosts).find((name) => hosts[name]?.instanceId === holder);
  return node === undefined ? { stranger: holder, isOutOfReach: true } : { node };
}

export function blocker(problem: string, remedy: string, node?: string): Finding {
  return { check: 'address', severity: 'blocker', node, problem, remedy };
}

export function warning(problem: string, remedy: string, node?: string): Finding {
  return { ...blocker(problem, remedy, node), severity: 'warning' };
}
