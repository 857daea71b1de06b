import {
  DescribeInstanceAttributeCommand,
  ModifyNetworkInterfaceAttributeCommand,
  StartInstancesCommand,
  StopInstancesCommand,
} from '@aws-sdk/client-ec2';
import type { Preflight } from '../controller/ports.ts';
import { CloudError } from '../core/cloud.ts';
import type { Mishap } from '../core/readiness.ts';
import type { Network } from '../core/readiness-network.ts';
import type { Clock } from '../core/time.ts';
import { Caller } from './call.ts';
import { EC2_DEADLINE, type Ec2Client } from './ec2.ts';
import { hasCode } from './errors.ts';
import { NetworkReader } from './preflight-network.ts';

const DENIALS = ['UnauthorizedOperation', 'AccessDenied', 'AccessDeniedException'];

type Options = { abortSignal: AbortSignal };

/** Every change that is named here carries DryRun, with which EC2 only checks permissions. */
export class Ec2Preflight implements Preflight {
  readonly #client: Ec2Client;
  readonly #caller: Caller;
  readonly #subnetId: string | undefined;

  constructor(client: Ec2Client, clock: Clock, subnetId: string | undefined) {
    this.#client = client;
    this.#caller = new Caller(clock, EC2_DEADLINE);
    this.#subnetId = subnetId;
  }

  tryStop(InstanceIds: string[]): Promise<void> {
    const command = new StopInstancesCommand({ InstanceIds, DryRun: true });
    return this.#rehearse('StopInstances', (options) => this.#client.send(command, options));
  }

  tryStart(InstanceIds: string[]): Promise<void> {
    const command = new StartInstancesCommand({ InstanceIds, DryRun: true });
    return this.#rehearse('StartInstances', (options) => this.#client.send(command, options));
  }

  tryIsolate(NetworkInterfaceId: string, groupId: string): Promise<void> {
    const input = { NetworkInterfaceId, Groups: [groupId], DryRun: true };
    const command = new ModifyNetworkInterfaceAttributeCommand(input);
    return this.#rehearse('ModifyNetworkInterfaceAttribute', (options) =>
      this.#client.send(command, options),
    );
  }

  async isStopProtected(InstanceId: string): Promise<boolean> {
    const command = new DescribeInstanceAttributeCommand({ InstanceId, Attribute: 'disableApiStop' });
    const reply = await this.#caller.read('DescribeInstanceAttribute', (options) =>
      this.#client.send(command, options),
    );
    return reply.DisableApiStop?.Value ?? false;
  }

  network(quarantineGroupId: string): Promise<Network> {
    return new NetworkReader(this.#client, this.#caller).read(this.#subnetId, quarantineGroupId);
  }

  blame(error: unknown): Mishap['kind'] | undefined {
    if (DENIALS.some((code) => hasCode(error, code))) return 'denied';
    const isCallsOwn =
      error instanceof CloudError && (error.kind === 'unavailable' || error.kind === 'unknown');
    if (!isCallsOwn || error.cause === undefined) return undefined;
    const { $metadata } = error.cause as { $metadata?: { httpStatusCode?: number } };
    return $metadata?.httpStatusCode === undefined ? 'unreachable' : 'unclear';
  }

  /** EC2 grants a dry run by failing it with a code of its own. */
  async #rehearse(action: string, send: (options: Options) => Promise<unknown>): Promise<void> {
    try {
      await this.#caller.read(action, send);
    } catch (error) {
      if (!hasCode(error, 'DryRunOperation')) throw error;
    }
  }
}
