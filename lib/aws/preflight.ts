import {
  DescribeInstanceAttributeCommand,
  ModifyNetworkInterfaceAttributeCommand,
  StartInstancesCommand,
  StopInstancesCommand,
} from '@aws-sdk/client-ec2';
import { CloudError } from '../base/errors.ts';
import type { Clock } from '../base/time.ts';
import type { Network } from '../doctor/network.ts';
import type { FailedCall } from '../doctor/readiness-check.ts';
import type { Preflight } from '../effects/ports.ts';
import { Ec2Calls, type Ec2Client } from '../sdk/ec2.ts';
import { isDenial } from '../sdk/errors.ts';
import { NetworkReader } from './preflight-network.ts';

export class Ec2Preflight implements Preflight {
  readonly #calls: Ec2Calls;
  readonly #subnetId: string | undefined;

  constructor(client: Ec2Client, clock: Clock, subnetId: string | undefined) {
    this.#calls = new Ec2Calls(client, clock);
    this.#subnetId = subnetId;
  }

  tryStop(InstanceIds: string[]): Promise<void> {
    return this.#calls.dryRun('StopInstances', new StopInstancesCommand({ InstanceIds }));
  }

  tryStart(InstanceIds: string[]): Promise<void> {
    return this.#calls.dryRun('StartInstances', new StartInstancesCommand({ InstanceIds }));
  }

  tryIsolate(NetworkInterfaceId: string, groupId: string): Promise<void> {
    const command = new ModifyNetworkInterfaceAttributeCommand({ NetworkInterfaceId, Groups: [groupId] });
    return this.#calls.dryRun('ModifyNetworkInterfaceAttribute', command);
  }

  async isStopProtected(InstanceId: string): Promise<boolean> {
    const command = new DescribeInstanceAttributeCommand({ InstanceId, Attribute: 'disableApiStop' });
    const reply = await this.#calls.read('DescribeInstanceAttribute', command);
    return reply.DisableApiStop?.Value ?? false;
  }

  network(quarantineGroupId: string): Promise<Network> {
    return new NetworkReader(this.#calls).read(this.#subnetId, quarantineGroupId);
  }

  blame(error: unknown): FailedCall['kind'] | undefined {
    if (isDenial(error)) return 'denied';
    const isCallsOwn =
      error instanceof CloudError && (error.kind === 'unavailable' || error.kind === 'unknown');
    if (!isCallsOwn || error.cause === undefined) return undefined;
    const { $metadata } = error.cause as { $metadata?: { httpStatusCode?: number } };
    return $metadata?.httpStatusCode === undefined ? 'unreachable' : 'unclear';
  }
}
