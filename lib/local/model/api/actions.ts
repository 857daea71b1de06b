import type { Context } from '../context.ts';
import type { Ec2Model } from '../ec2.ts';
import { AwsError, required } from '../errors.ts';
import type { ModelInstance, ModelInterface } from '../fleet.ts';

/** Some of EC2's actions, by their names on the wire. Each throws AwsError. */
export interface Actions {
  reads: Record<string, (input: never) => object>;
  /** Each looks up what the request names, which is as far as a dry run gets, and returns the change itself. */
  changes: Record<string, (input: never) => () => object>;
}

/** Looks up the instances and interfaces that a request names. */
export class Names {
  readonly #ec2: Ec2Model;
  readonly #context: Context;

  constructor(ec2: Ec2Model, context: Context) {
    this.#ec2 = ec2;
    this.#context = context;
  }

  instances(ids: string[] | undefined): ModelInstance[] {
    return required(ids, 'InstanceId').map((id) => this.instance(id));
  }

  /** One instance in a failed zone fails the whole call. */
  instance(id: string | undefined): ModelInstance {
    const instance = this.#ec2.fleet.listed(required(id, 'InstanceId'));
    if (!this.#context.hazards.failedZones.has(instance.zone)) return instance;
    throw new AwsError('InternalError', 'An internal error has occurred', 500);
  }

  interface(id: string | undefined): ModelInterface {
    const eni = this.#ec2.fleet.interface(required(id, 'NetworkInterfaceId'));
    if (eni.instance.state === 'terminated') {
      const message = `The networkInterface ID '${id}' does not exist`;
      throw new AwsError('InvalidNetworkInterfaceID.NotFound', message);
    }
    this.instance(eni.instance.instanceId);
    return eni;
  }

  /** Where an address is to go: an interface, or an instance that has only one. */
  target({ NetworkInterfaceId, InstanceId }: { NetworkInterfaceId?: string; InstanceId?: string }) {
    if (InstanceId === undefined) return this.interface(NetworkInterfaceId);
    if (NetworkInterfaceId !== undefined) {
      const message = 'You may specify an instance ID or an interface ID, but not both in the same call';
      throw new AwsError('InvalidParameterCombination', message);
    }
    const [first, second] = this.instance(InstanceId).interfaces;
    if (!second) return this.interface(first?.interfaceId);
    const message = `There are multiple interfaces attached to instance '${InstanceId}'. Please specify an interface ID for the operation instead.`;
    throw new AwsError('InvalidInstanceID', message);
  }
}
