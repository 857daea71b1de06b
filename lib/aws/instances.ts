import {
  DescribeInstancesCommand,
  DescribeInstanceTypesCommand,
  DescribeSpotInstanceRequestsCommand,
  type Instance,
  ModifyNetworkInterfaceAttributeCommand,
  StartInstancesCommand,
  StopInstancesCommand,
  type _InstanceType,
} from '@aws-sdk/client-ec2';
import type { Instances } from '../controller/ports.ts';
import { CloudError, type InstanceFacts, type InstanceState } from '../core/cloud.ts';
import type { Clock } from '../core/time.ts';
import { Caller } from './call.ts';
import { EC2_DEADLINE, type Ec2Client } from './ec2.ts';

export class Ec2Instances implements Instances {
  readonly #client: Ec2Client;
  readonly #caller: Caller;
  /** Facts that never change, by instance type or Spot request id. */
  readonly #known = new Map<string, boolean>();

  constructor(client: Ec2Client, clock: Clock) {
    this.#client = client;
    this.#caller = new Caller(clock, EC2_DEADLINE);
  }

  /** One instance per call, since naming any instance in a failed zone fails the whole call. */
  async describe(instanceId: string): Promise<InstanceFacts> {
    const command = new DescribeInstancesCommand({ InstanceIds: [instanceId] });
    const { Reservations } = await this.#caller.read('DescribeInstances', (options) =>
      this.#client.send(command, options),
    );
    const instance = Reservations?.[0]?.Instances?.[0];
    const state = instance?.State?.Name;
    if (!instance || !state) throw new CloudError('rejected', `EC2 does not list the instance ${instanceId}`);
    const stopHazard = state === 'terminated' ? undefined : await this.#stopHazard(instance);
    return { state, groups: groupsOf(instance), ...(stopHazard && { stopHazard }) };
  }

  async setGroups(interfaceId: string, groupIds: string[]): Promise<void> {
    const command = new ModifyNetworkInterfaceAttributeCommand({
      NetworkInterfaceId: interfaceId,
      Groups: groupIds,
    });
    await this.#caller.change('ModifyNetworkInterfaceAttribute', (options) =>
      this.#client.send(command, options),
    );
  }

  async stop(instanceId: string): Promise<InstanceState> {
    const command = new StopInstancesCommand({
      InstanceIds: [instanceId],
      Force: true,
      SkipOsShutdown: true,
    });
    const reply = await this.#caller.change('StopInstances', (options) =>
      this.#client.send(command, options),
    );
    const state = reply.StoppingInstances?.[0]?.CurrentState?.Name;
    if (!state) throw new CloudError('unknown', `StopInstances did not report the state of ${instanceId}`);
    return state;
  }

  async start(instanceId: string): Promise<void> {
    const command = new StartInstancesCommand({ InstanceIds: [instanceId] });
    await this.#caller.change('StartInstances', (options) => this.#client.send(command, options));
  }

  async #stopHazard(instance: Instance): Promise<string | undefined> {
    if (instance.Tags?.some(({ Key }) => Key === 'aws:autoscaling:groupName')) {
      return 'its Auto Scaling group would terminate it';
    }
    if (
      instance.InstanceLifecycle === 'spot' &&
      !(await this.#isPersistent(instance.SpotInstanceRequestId))
    ) {
      return 'it is a one-time Spot Instance';
    }
    if (instance.RootDeviceType === 'instance-store' || (await this.#hasStorage(instance.InstanceType))) {
      return 'it has instance storage';
    }
    return undefined;
  }

  async #isPersistent(requestId: string | undefined): Promise<boolean> {
    if (requestId === undefined) return false;
    return this.#once(requestId, async () => {
      const command = new DescribeSpotInstanceRequestsCommand({ SpotInstanceRequestIds: [requestId] });
      const reply = await this.#caller.read('DescribeSpotInstanceRequests', (options) =>
        this.#client.send(command, options),
      );
      return reply.SpotInstanceRequests?.[0]?.Type === 'persistent';
    });
  }

  /** DescribeInstances does not show instance store volumes, so the type has to tell. In doubt, it has some. */
  async #hasStorage(type: _InstanceType | undefined): Promise<boolean> {
    if (type === undefined) return true;
    return this.#once(type, async () => {
      const command = new DescribeInstanceTypesCommand({ InstanceTypes: [type] });
      const reply = await this.#caller.read('DescribeInstanceTypes', (options) =>
        this.#client.send(command, options),
      );
      return reply.InstanceTypes?.[0]?.InstanceStorageSupported ?? true;
    });
  }

  async #once(key: string, lookUp: () => Promise<boolean>): Promise<boolean> {
    const fact = this.#known.get(key) ?? (await lookUp());
    this.#known.set(key, fact);
    return fact;
  }
}

function groupsOf({ NetworkInterfaces = [] }: Instance): InstanceFacts['groups'] {
  const groups: InstanceFacts['groups'] = {};
  for (const { NetworkInterfaceId, Groups = [] } of NetworkInterfaces) {
    if (NetworkInterfaceId)
      groups[NetworkInterfaceId] = Groups.flatMap(({ GroupId }) => GroupId ?? []).sort();
  }
  return groups;
}
