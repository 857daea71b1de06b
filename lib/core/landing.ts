import { type AddressSpec, isDefaultRoute } from './address-spec.ts';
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
