import {
  type CommandInvocation,
  ListCommandInvocationsCommand,
  ListCommandsCommand,
  SendCommandCommand,
} from '@aws-sdk/client-ssm';
import { CloudError } from '../base/errors.ts';
import { type Clock, SECOND } from '../base/time.ts';
import type { Followers } from '../effects/ports.ts';
import { type FollowerMessage, FOLLOW_MS, followerParameters, type Tally } from '../guard/followers.ts';
import { parseGuardReply } from '../guard/protocol.ts';
import { Caller, readPages } from '../sdk/call.ts';
import type { SsmClient } from './commands.ts';

const DEADLINE = 3 * SECOND;
const EXAMPLES = 10;
/** The most that SSM lists in a call. */
const PAGE = 50;
/** Counting the results delays the next message, so the listing is cut short if there are very many workers. */
const MOST_PAGES = 20;

/** One call tells every worker, however many there are. */
export class SsmFollowers implements Followers {
  readonly #client: SsmClient;
  readonly #clock: Clock;
  readonly #caller: Caller;

  constructor(client: SsmClient, clock: Clock) {
    this.#client = client;
    this.#clock = clock;
    this.#caller = new Caller(clock, DEADLINE);
  }

  async tell(message: FollowerMessage): Promise<string> {
    const request = new SendCommandCommand({
      DocumentName: message.document,
      Targets: [{ Key: `tag:${message.tag.key}`, Values: [message.tag.value] }],
      Parameters: followerParameters(message, this.#clock.wallTime() + FOLLOW_MS),
      TimeoutSeconds: FOLLOW_MS / SECOND,
      // With SSM's defaults, one failing worker or fifty offline ones would keep the command from the rest.
      MaxConcurrency: '100%',
      MaxErrors: '100%',
    });
    const { Command } = await this.#caller.change('SendCommand', (options) =>
      this.#client.send(request, options),
    );
    if (Command?.CommandId === undefined) throw new CloudError('unknown', 'SendCommand gave no command id');
    return Command.CommandId;
  }

  async tally(CommandId: string): Promise<Tally> {
    const request = new ListCommandsCommand({ CommandId });
    const { Commands: [command] = [] } = await this.#caller.read('ListCommands', (options) =>
      this.#client.send(request, options),
    );
    if (!command) throw new CloudError('unavailable', `SSM does not list command ${CommandId}`);
    const { TargetCount = 0, CompletedCount = 0, ErrorCount = 0, DeliveryTimedOutCount = 0 } = command;
    // SSM counts undeliverable and cancelled invocations as completed, and not as errors or timeouts.
    const undeliverable = await this.#list(CommandId, 'Undeliverable');
    const cancelled = command.Status?.startsWith('Cancel') ? await this.#list(CommandId, 'Cancelled') : [];
    return {
      targets: TargetCount,
      failed: ErrorCount,
      unreached:
        TargetCount - CompletedCount + DeliveryTimedOutCount + undeliverable.length + cancelled.length,
      failures: ErrorCount > 0 ? await this.#failures(CommandId) : [],
    };
  }

  async #failures(CommandId: string): Promise<Tally['failures']> {
    const failed = await this.#list(CommandId, 'Failed', EXAMPLES);
    return failed.map(({ InstanceId = '', CommandPlugins }) => ({
      instanceId: InstanceId,
      reply: parseGuardReply(CommandPlugins?.[0]?.Output ?? ''),
    }));
  }

  /** Gives every invocation with this status, or some `examples` with their output. */
  async #list(CommandId: string, status: string, examples?: number): Promise<CommandInvocation[]> {
    const Filters = [{ key: 'Status' as const, value: status }];
    const input = { CommandId, Filters, Details: examples !== undefined, MaxResults: PAGE };
    // An undeliverable invocation also has the status Failed, so StatusDetails is checked too.
    const wanted = (pages: { CommandInvocations?: CommandInvocation[] }[]) =>
      pages
        .flatMap(({ CommandInvocations = [] }) => CommandInvocations)
        .filter(({ StatusDetails = status }) => StatusDetails === status);
    const pages = await readPages(
      (NextToken) => {
        const request = new ListCommandInvocationsCommand({ ...input, NextToken });
        return this.#caller.read('ListCommandInvocations', (options) => this.#client.send(request, options));
      },
      (soFar) => soFar.length === MOST_PAGES || wanted(soFar).length >= (examples ?? Infinity),
    );
    return wanted(pages).slice(0, examples);
  }
}
