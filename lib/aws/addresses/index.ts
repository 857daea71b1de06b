import type { Addresses } from '../../controller/ports.ts';
import { CloudError, type Placement } from '../../core/cloud.ts';
import type { Host } from '../../core/deployment.ts';
import type { AddressSpec } from '../../core/spec.ts';
import type { Clock } from '../../core/time.ts';
import type { Ec2Client } from '../ec2.ts';
import { ElasticIp } from './elastic-ip.ts';
import type { AddressKind } from './kind.ts';

/** Hands each address to the module for its kind. */
export class AwsAddresses implements Addresses {
  readonly #elasticIp: ElasticIp;

  constructor(ec2: Ec2Client, clock: Clock) {
    this.#elasticIp = new ElasticIp(ec2, clock);
  }

  locate(address: AddressSpec, hosts: Record<string, Host>): Promise<Placement> {
    return this.#byKind(address, (kind, spec) => kind.locate(spec, hosts));
  }

  move(address: AddressSpec, seen: Placement, to: Host): Promise<void> {
    return this.#byKind(address, (kind, spec) => kind.move(spec, seen, to));
  }

  #byKind<Result>(
    address: AddressSpec,
    act: <Spec>(kind: AddressKind<Spec>, spec: Spec) => Promise<Result>,
  ): Promise<Result> {
    if (address.elasticIp !== undefined) return act(this.#elasticIp, address.elasticIp);
    return Promise.reject(new CloudError('rejected', `Unknown kind of address: ${JSON.stringify(address)}`));
  }
}
