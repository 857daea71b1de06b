import {
  DescribeInstancesCommand,
  DescribeInstanceStatusCommand,
  DescribeInstanceTypesCommand,
  DescribeSpotInstanceRequestsCommand,
  type Instance,
  ModifyNetworkInterfaceAttributeCommand,
  type SpotInstanceRequest,
  StartInstancesCommand,
  StopInstancesCommand,
  type _InstanceType,
} from '@aws-sdk/client-ec2';
import type { Instances } from '../controller/ports.ts';
import {
  CloudError,
  type InstanceFacts,
  type InstanceState,
  type Notice,
  STOP_HAZARDS,
} from '../core/cloud.ts';
import type { Clock } from '../core/time.ts';
import { timeInWords } from '../core/words.ts';
import { Caller } from './call.ts';
import { EC2_DEADLINE, type Ec2Client } from './ec2.ts';
import { QUARANTINE_PREFIX } from './setup/resources.ts';

/** EC2 goes on listing an event for a week after it is over. */
const OVER = /^\[(Completed|Canceled)\]/i;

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
    const spotRequestId = instance.SpotInstanceRequestId;
    const quarantines = quarantinesOf(instance);
    return {
      state,
      groups: groupsOf(instance),
      ...(quarantines.length > 0 && { quarantines }),
      ...(stopHazard && { stopHazard }),
      ...(spotRequestId && { spotRequestId }),
    };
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

  /** The notice itself goes to the instance and to EventBridge; the request's status is its trace in the API. */
  async interruption(spotRequestId: string): Promise<Notice | undefined> {
    const code = (await this.#spotRequest(spotRequestId))?.Status?.Code;
    return code?.startsWith('marked-for-')
      ? { words: `has a Spot interruption notice (${code})` }
      : undefined;
  }

  async maintenance(instanceId: string): Promise<Notice | undefined> {
    const command = new DescribeInstanceStatusCommand({
      InstanceIds: [instanceId],
      IncludeAllInstances: true,
    });
    const { InstanceStatuses } = await this.#caller.read('DescribeInstanceStatus', (options) =>
      this.#client.send(command, options),
    );
    const notices = (InstanceStatuses?.[0]?.Events ?? []).flatMap(({ Code, Description = '', NotBefore }) => {
      if (!NotBefore || OVER.test(Description)) return [];
      const from = NotBefore.getTime();
      return { words: `has EC2 maintenance (${Code}) scheduled for ${timeInWords(from)}`, from };
    });
    return notices.sort((left, right) => left.from - right.from)[0];
  }

  async #stopHazard(instance: Instance): Promise<string | undefined> {
    if (instance.Tags?.some(({ Key }) => Key === 'aws:autoscaling:groupName')) {
      return STOP_HAZARDS.autoScaling;
    }
    if (
      instance.InstanceLifecycle === 'spot' &&
      !(await this.#isPersistent(instance.SpotInstanceRequestId))
    ) {
      return STOP_HAZARDS.oneTimeSpot;
    }
    if (instance.RootDeviceType === 'instance-store') return STOP_HAZARDS.root;
    return (await this.#hasStorage(instance.InstanceType)) ? STOP_HAZARDS.storage : undefined;
  }

  async #isPersistent(requestId: string | undefined): Promise<boolean> {
    if (requestId === undefined) return false;
    return this.#once(requestId, async () => (await this.#spotRequest(requestId))?.Type === 'persistent');
  }

  async #spotRequest(requestId: string): Promise<SpotInstanceRequest | undefined> {
    const command = new DescribeSpotInstanceRequestsCommand({ SpotInstanceRequestIds: [requestId] });
    const reply = await this.#caller.read('DescribeSpotInstanceRequests', (options) =>
      this.#client.send(command, options),
    );
    return reply.SpotInstanceRequests?.[0];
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

function quarantinesOf({ NetworkInterfaces = [] }: Instance): string[] {
  return NetworkInterfaces.flatMap(({ Groups = [] }) => Groups)
    .filter(({ GroupName }) => GroupName?.startsWith(QUARANTINE_PREFIX))
    .flatMap(({ GroupId }) => GroupId ?? []);
}
