import {
  type $Command,
  EC2Client,
  type EC2ClientResolvedConfig,
  type Filter,
  type IpPermission,
  type ServiceInputTypes,
  type ServiceOutputTypes,
} from '@aws-sdk/client-ec2';
import { type Clock, SECOND } from '../base/time.ts';
import { Caller, clientSettings, readPages } from './call.ts';
import { hasCode } from './errors.ts';

export type Ec2Client = Pick<EC2Client, 'send'>;

export type Ec2Command<Input extends ServiceInputTypes, Output extends ServiceOutputTypes> = $Command<
  Input,
  Output,
  EC2ClientResolvedConfig,
  ServiceInputTypes,
  ServiceOutputTypes
>;

export const EC2_DEADLINE = 5 * SECOND;

export function ec2Client(): EC2Client {
  return new EC2Client(clientSettings(EC2_DEADLINE));
}

export function filters(values: Record<string, string[]>): Filter[] {
  return Object.entries(values).map(([Name, Values]) => ({ Name, Values }));
}

/** A watcher's calls to EC2. */
export class Ec2Calls {
  readonly #client: Ec2Client;
  readonly #caller: Caller;

  constructor(client: Ec2Client, clock: Clock) {
    this.#client = client;
    this.#caller = new Caller(clock, EC2_DEADLINE);
  }

  read<Input extends ServiceInputTypes, Output extends ServiceOutputTypes>(
    action: string,
    command: Ec2Command<Input, Output>,
  ): Promise<Output> {
    return this.#caller.read(action, (options) => this.#client.send(command, options));
  }

  change<Input extends ServiceInputTypes, Output extends ServiceOutputTypes>(
    action: string,
    command: Ec2Command<Input, Output>,
  ): Promise<Output> {
    return this.#caller.change(action, (options) => this.#client.send(command, options));
  }

  /** Reads every page of a listing by filter. */
  list<Input extends ServiceInputTypes, Page extends ServiceOutputTypes & { NextToken?: string }>(
    action: string,
    commandFor: (token: string | undefined) => Ec2Command<Input, Page>,
  ): Promise<Page[]> {
    return readPages((token) => this.read(action, commandFor(token)));
  }

  /** Resolves if the change is permitted. EC2 reports a successful dry run as the error `DryRunOperation`. */
  async dryRun<Input extends ServiceInputTypes, Output extends ServiceOutputTypes>(
    action: string,
    command: Ec2Command<Input, Output> & { input: { DryRun?: boolean } },
  ): Promise<void> {
    command.input.DryRun = true;
    try {
      await this.read(action, command);
    } catch (error) {
      if (!hasCode(error, 'DryRunOperation')) throw error;
    }
  }
}

/** The port of every AWS API. */
export const HTTPS = 443;

export function coversHttps({ IpProtocol, FromPort = 0, ToPort = 0 }: IpPermission): boolean {
  return IpProtocol === '-1' || (IpProtocol === 'tcp' && FromPort <= HTTPS && HTTPS <= ToPort);
}
