import { type AddressSpec, addressName, isDefaultRoute } from './address-spec.ts';
import type { Placement } from './cloud.ts';
import type { Host } from './deployment.ts';

export type Landing = Pick<Host, 'interfaceId' | 'privateIp'>;

/** Where on a node an address goes. Undefined if the node had none of its `via` when it was deployed. */
export function landingOf({ via }: AddressSpec, host: Host): Landing | undefined {
  if (!via) return host;
  return host.landings?.find(({ privateIp }) => Object.values(via).includes(privateIp));
}

/** Whether moving the address to a node could break that node's connection to SSM. */
export function mayCutAgent(address: AddressSpec, host: Host): boolean {
  if (address.elasticIp === undefined) return isDefaultRoute(address);
  return host.hasPublicIp && landingOf(address, host)?.privateIp === host.privateIp;
}

/** Why some or all of an address stays where it is until a person acts, as two clauses. */
export function impediment(address: AddressSpec, { stranger, missing }: Placement) {
  const name = addressName(address);
  if (stranger !== undefined) {
    return {
      problem: `${name} is held by ${stranger}, outside the group, and Understudy takes nothing from others`,
      remedy: `${address.route || address.dns ? 'delete it there' : 'detach it'} or move it to the active node`,
    };
  }
  if (missing === undefined) return undefined;
  return {
    problem: `${name} cannot be placed in ${missing}, which does not exist`,
    remedy: 'correct the group and deploy again',
  };
}
