import type { HostKind } from './hosts/host.ts';
import type { Vpc } from './vpc.ts';

/** Where a function runs, if not on this machine's own network. */
export interface Enclosure {
  /** The words that, put before a command, run it there. */
  enter(): string[];
  env: Record<string, string>;
}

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
