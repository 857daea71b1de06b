import type { Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';

/** One kind of address. `Spec` is what a user writes under that kind's key. */
export interface AddressKind<Spec> {
  locate(address: Spec, hosts: Record<string, Host>): Promise<Placement>;
  move(address: Spec, seen: Placement, to: Host): Promise<void>;
}
