import type { HostKind } from './hosts/host.ts';
import type { Enclosure } from './lambda/function.ts';
import type { Vpc } from './vpc.ts';

/** Carries real packets between the hosts and the watchers, in place of the map to loopback ports. */
export interface Network {
  /** Called first. Every change that the VPC reports afterwards must be followed. */
  open(vpc: Vpc, endpointUrl: string): Promise<void>;
  host: HostKind;
  watcher(name: string): Enclosure;
  /** Resolves once packets go where the model and the faults say. */
  follow(): Promise<void>;
  reachesAws(instanceId: string): boolean;
}
