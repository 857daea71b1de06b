import { DescribeNetworkInterfacesCommand, type NetworkInterface } from '@aws-sdk/client-ec2';
import { CloudError } from '../../core/cloud.ts';
import type { Finding } from '../../core/findings.ts';
import type { Clock } from '../../core/time.ts';
import { quoted } from '../../core/words.ts';
import { Caller } from '../call.ts';
import { EC2_DEADLINE, type Ec2Client } from '../ec2.ts';
import { hasCode } from '../errors.ts';
import { blocker, type Target } from './kind.ts';

type Send<Output> = (client: Ec2Client, options: { abortSignal: AbortSignal }) => Promise<Output>;

/** What the kinds of address that live in EC2 have in common. */
export class Ec2Calls {
  readonly #client: Ec2Client;
  readonly #caller: Caller;

  constructor(client: Ec2Client, clock: Clock) {
    this.#client = client;
    this.#caller = new Caller(clock, EC2_DEADLINE);
  }

  read<Output>(action: string, send: Send<Output>): Promise<Output> {
    return this.#caller.read(action, (options) => send(this.#client, options));
  }

  async change(action: string, send: Send<unknown>): Promise<void> {
    await this.#caller.change(action, (options) => send(this.#client, options));
  }

  /** `send` must set DryRun. */
  async tryOut(action: string, subject: string, send: Send<unknown>, node?: string): Promise<Finding[]> {
    const error = await this.read(action, send).then(
      () => undefined,
      (thrown: unknown) => thrown,
    );
    if (error === undefined || hasCode(error, 'DryRunOperation')) return [];
    if (!(error instanceof CloudError) || error.kind !== 'rejected') throw error;
    const problem = `A dry run for ${subject} was refused, so it could not be moved: ${quoted(error.message)}.`;
    const remedy = `Deploy again, and see that no boundary or organisation policy denies the watchers ec2:${action}.`;
    return [{ ...blocker(problem, remedy, node), check: 'permissions' }];
  }

  /** By filter, since one id that is gone would fail the call for all. */
  async interfaces(filters: Record<string, string[]>): Promise<NetworkInterface[]> {
    const Filters = Object.entries(filters).map(([Name, Values]) => ({ Name, Values }));
    const command = new DescribeNetworkInterfacesCommand({ Filters });
    const reply = await this.read('DescribeNetworkInterfaces', (ec2, options) => ec2.send(command, options));
    return reply.NetworkInterfaces ?? [];
  }

  /** Checks each target's interface as it is now, one after another, to spare the account's rate limit. */
  async checkTargets(
    targets: Target[],
    check: (target: Target, eni: NetworkInterface) => Finding[] | Promise<Finding[]>,
  ): Promise<Finding[]> {
    const all = await this.interfaces({ 'network-interface-id': targets.map((one) => one.interfaceId) });
    const findings: Finding[] = [];
    for (const target of targets) {
      const { node, instanceId, interfaceId, privateIp } = target;
      const eni = all.find(
        ({ NetworkInterfaceId, Attachment, PrivateIpAddresses }) =>
          NetworkInterfaceId === interfaceId &&
          Attachment?.InstanceId === instanceId &&
          PrivateIpAddresses?.some(({ PrivateIpAddress }) => PrivateIpAddress === privateIp),
      );
      const problem = `${node} no longer has ${privateIp} on ${interfaceId}, so no address could land there.`;
      const remedy = 'Put it back, or correct the group and deploy again.';
      findings.push(...(eni ? await check(target, eni) : [blocker(problem, remedy, node)]));
    }
    return findings;
  }
}
