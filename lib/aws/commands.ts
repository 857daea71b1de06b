import {
  GetCommandInvocationCommand,
  type GetCommandInvocationResult,
  SendCommandCommand,
  SSMClient,
} from '@aws-sdk/client-ssm';
import type { Commands } from '../controller/ports.ts';
import { CloudError } from '../core/cloud.ts';
import type { GuardReply, NodeCommand } from '../core/command.ts';
import { type Clock, type Random, SECOND, sleep } from '../core/time.ts';
import { guardParameters, parseGuardReply } from '../services/guard-protocol.ts';
import { Caller, clientSettings } from './call.ts';

export type SsmClient = Pick<SSMClient, 'send'>;

const DEADLINE = 3 * SECOND;
/** The least that SSM takes. */
const MIN_DELIVERY_SECONDS = 30;
const QUICKEST_POLL = 25;
const SLOWEST_POLL = 2 * SECOND;
const UNFINISHED = new Set(['Pending', 'Delayed', 'InProgress', 'Cancelling']);

export function ssmClient(): SSMClient {
  return new SSMClient(clientSettings(DEADLINE));
}

export class SsmCommands implements Commands {
  readonly #client: SsmClient;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #caller: Caller;

  constructor(client: SsmClient, clock: Clock, random: Random) {
    this.#client = client;
    this.#clock = clock;
    this.#random = random;
    this.#caller = new Caller(clock, DEADLINE);
  }

  async run(command: NodeCommand, waitMs: number, abandoned: () => boolean): Promise<GuardReply> {
    const sentAt = this.#clock.now();
    const commandId = await this.#send(command, waitMs);
    const left = () => sentAt + waitMs - this.#clock.now();
    let seenUnfinishedAt = -Infinity;
    do {
      await sleep(this.#clock, Math.max(0, Math.min(this.#pause(this.#clock.now() - sentAt), left())));
      if (abandoned()) throw new CloudError('unknown', `Stopped waiting for the reply to ${command.action}`);
      const invocation = await this.#poll(commandId, command.instanceId, left());
      if (invocation && !UNFINISHED.has(invocation.Status ?? 'Pending')) return replyIn(invocation, command);
      if (invocation) seenUnfinishedAt = this.#clock.now();
    } while (left() > 0);

    // Silence is the node's only if SSM itself was still answering near the end of the wait.
    if (this.#clock.now() - seenUnfinishedAt <= Math.min(waitMs / 2, 3 * SLOWEST_POLL)) {
      throw new CloudError('unanswered', `No reply to ${command.action} came in ${Math.round(waitMs)} ms`);
    }
    throw new CloudError('unknown', `SSM would not say what became of ${command.action}`);
  }

  async #send(command: NodeCommand, waitMs: number): Promise<string> {
    const request = new SendCommandCommand({
      DocumentName: command.document,
      InstanceIds: [command.instanceId],
      Parameters: guardParameters(command, this.#clock.wallTime() + waitMs),
      TimeoutSeconds: Math.max(MIN_DELIVERY_SECONDS, Math.ceil(waitMs / SECOND)),
    });
    const { Command } = await this.#caller.change('SendCommand', (options) =>
      this.#client.send(request, options),
    );
    if (Command?.CommandId === undefined) throw new CloudError('unknown', 'SendCommand gave no command id');
    return Command.CommandId;
  }

  /** A share of the time waited so far: a quick command is seen quickly, and a slow one costs few calls. */
  #pause(waitedMs: number): number {
    const most = Math.min(Math.max(waitedMs / 3, QUICKEST_POLL), SLOWEST_POLL);
    return most * (0.5 + this.#random.fraction() / 2);
  }

  /** Nothing, when the poll fails. That is usual just after sending, and the command runs regardless. */
  #poll(commandId: string, instanceId: string, leftMs: number) {
    const request = new GetCommandInvocationCommand({ CommandId: commandId, InstanceId: instanceId });
    const deadlineMs = Math.min(Math.max(leftMs, SECOND), DEADLINE);
    return this.#caller
      .read('GetCommandInvocation', (options) => this.#client.send(request, options), deadlineMs)
      .catch(() => undefined);
  }
}

function replyIn(invocation: GetCommandInvocationResult, { action }: NodeCommand): GuardReply {
  const { Status, StatusDetails, StandardOutputContent = '', StandardErrorContent = '' } = invocation;
  const reply = parseGuardReply(StandardOutputContent);
  if (reply) return reply;
  // A guard that cannot run, as on a full disk, is the node's trouble and not SSM's.
  const unanswered = Status === 'TimedOut' || Status === 'Failed' || StatusDetails === 'Undeliverable';
  const lastWords = StandardErrorContent.trim().split('\n').at(-1)?.slice(0, 200);
  throw new CloudError(
    unanswered ? 'unanswered' : 'unknown',
    `${action} ended as ${StatusDetails ?? Status} with no reply from the guard${lastWords ? `: ${lastWords}` : ''}`,
  );
}
