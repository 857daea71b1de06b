import type * as sdk from '@aws-sdk/client-ssm';
import { HOUR, SECOND } from '../../base/time.ts';
import { Buckets, type BucketSize } from './buckets.ts';
import { type Context, page } from './context.ts';
import { AwsError } from './errors.ts';
import { fanOut } from './fan-out.ts';
import type { Fleet } from './fleet.ts';
import type { CommandDocument, DocumentResult, DocumentRun, Machines } from './machines.ts';
import { prepare } from './ssm-documents.ts';

/** AWS publishes no limit, so this one is a guess. */
const BUCKET: BucketSize = [100, 40];
const MAX_STDOUT = 24_000;
const MAX_STDERR = 8000;
const MAX_LISTED_OUTPUT = 2500;
const MAX_RESULTS = 50;
const MAX_INSTANCE_IDS = 50;

interface Invocation {
  instanceId: string;
  run: DocumentRun;
  visibleAt: number;
  expiresAt: number;
  /** The agent was found away. */
  delayed?: boolean;
  delivered?: boolean;
  /** SSM has given its last word on it, which does not keep it from running. */
  verdict?: 'Undeliverable' | 'Cancelled';
  result?: DocumentResult;
}

/** SSM Run Command, its agents and Parameter Store. Each API action is the method of its name, and throws AwsError. */
export class SsmModel {
  readonly documents = new Map<string, CommandDocument>();
  readonly parameters = new Map<string, Required<Pick<sdk.Parameter, 'Type' | 'Value'>>>();
  readonly #invocations = new Map<string, Invocation>();
  /** The commands that were sent by tag. */
  readonly #broadcasts = new Map<
    string,
    { targets: number; invocations: Invocation[]; isCancelled?: true }
  >();
  /** What each agent has on its disk as begun and not reported. A new set marks a new life of the agent. */
  readonly #unfinished = new Map<string, Set<Invocation>>();
  readonly #context: Context;
  readonly #buckets: Buckets;
  readonly #fleet: Fleet;
  readonly #machines: Machines;

  constructor(context: Context, fleet: Fleet, machines: Machines) {
    this.#context = context;
    this.#buckets = new Buckets(context);
    this.#fleet = fleet;
    this.#machines = machines;
  }

  sendCommand(input: sdk.SendCommandRequest): sdk.SendCommandResult {
    this.#admit('SendCommand');
    const { DocumentName = '', InstanceIds = [], TimeoutSeconds = 3600 } = input;
    checkRange('timeoutSeconds', TimeoutSeconds, 30, 2_592_000);
    checkRange('instanceIds', InstanceIds.length, 0, MAX_INSTANCE_IDS);
    const document = this.documents.get(DocumentName);
    if (!document) throw new AwsError('InvalidDocument', `Document ${DocumentName} does not exist.`);
    const commandId = [8, 4, 4, 4, 12].map((digits) => this.#context.hex(digits)).join('-');
    const run = prepare(commandId, DocumentName, document, input.Parameters ?? {});
    if (InstanceIds.length > 0 === (input.Targets !== undefined)) {
      throw new AwsError('ValidationException', 'Give either instance ids or targets.');
    }
    if (!InstanceIds.every((id) => this.#accepts(id))) {
      throw new AwsError('InvalidInstanceId', 'Instances not in a valid state for account');
    }
    for (const instanceId of InstanceIds) this.#dispatch(instanceId, run, TimeoutSeconds * SECOND);
    if (input.Targets) this.#broadcast(input, run, TimeoutSeconds * SECOND);
    return { Command: { CommandId: commandId, DocumentName, InstanceIds, Status: 'Pending' } };
  }

  getParameter({ Name = '', WithDecryption }: sdk.GetParameterRequest): sdk.GetParameterResult {
    this.#admit('GetParameter');
    const stored = this.parameters.get(Name);
    if (!stored) throw new AwsError('ParameterNotFound', '');
    const isSealed = stored.Type === 'SecureString' && !WithDecryption;
    return { Parameter: { Name, ...stored, ...(isSealed && { Value: this.#context.hex(64) }) } };
  }

  getCommandInvocation(input: sdk.GetCommandInvocationRequest): sdk.GetCommandInvocationResult {
    this.#admit('GetCommandInvocation');
    const { CommandId, InstanceId } = input;
    const now = this.#context.clock.now();
    const invocation = this.#invocations.get(`${CommandId} ${InstanceId}`);
    if (!invocation || now < invocation.visibleAt) throw new AwsError('InvocationDoesNotExist', '');
    const { result, run } = invocation;
    const status = statusOf(invocation, now);
    // The output of a command that timed out is withheld.
    const stdout = status.Status === 'TimedOut' ? '' : result?.stdout;
    return {
      CommandId,
      InstanceId,
      DocumentName: run.documentName,
      ...status,
      ResponseCode: result?.exitCode ?? -1,
      StandardOutputContent: stdout?.slice(0, MAX_STDOUT) ?? '',
      StandardErrorContent: result?.stderr.slice(0, MAX_STDERR) ?? '',
    };
  }

  /** Knows only commands that were sent by tag, as does `listCommandInvocations`. */
  listCommands({ CommandId = '' }: sdk.ListCommandsRequest): sdk.ListCommandsResult {
    this.#admit('ListCommands');
    const { targets, invocations, isCancelled } = this.#broadcastOf(CommandId);
    const counts = this.#counts(invocations);
    const ending = counts.ErrorCount + counts.DeliveryTimedOutCount > 0 ? 'Failed' : 'Success';
    const Status = isCancelled ? 'Cancelled' : counts.CompletedCount < targets ? 'InProgress' : ending;
    return { Commands: [{ CommandId, Status, TargetCount: targets, ...counts }] };
  }

  listCommandInvocations(input: sdk.ListCommandInvocationsRequest): sdk.ListCommandInvocationsResult {
    this.#admit('ListCommandInvocations');
    const { CommandId = '', Filters = [], MaxResults = MAX_RESULTS, Details } = input;
    checkRange('maxResults', MaxResults, 1, MAX_RESULTS);
    const { invocations } = this.#broadcastOf(CommandId);
    const { items, NextToken } = page(invocations, MaxResults, input.NextToken, 'InvalidNextToken');
    const listed = items.map((invocation) => ({
      CommandId,
      InstanceId: invocation.instanceId,
      ...statusOf(invocation, this.#context.clock.now()),
      CommandPlugins: Details ? [{ Output: invocation.result?.stdout.slice(0, MAX_LISTED_OUTPUT) }] : [],
    }));
    const CommandInvocations = listed.filter(({ Status, StatusDetails }) =>
      Filters.every(({ key, value }) => key === 'Status' && (value === Status || value === StatusDetails)),
    );
    return { CommandInvocations, NextToken };
  }

  /** Cancels a command that was sent by tag, as a person would. Not an API call. */
  cancel(commandId: string): void {
    const broadcast = this.#broadcastOf(commandId);
    broadcast.isCancelled = true;
    for (const invocation of broadcast.invocations)
      if (!invocation.result) invocation.verdict ??= 'Cancelled';
  }

  /** The instances that the targets' tags select. */
  targeted(targets: sdk.Target[]): string[] {
    return [...this.#fleet.instances.values()]
      .filter(({ state }) => state !== 'terminated')
      .filter(({ tags }) =>
        targets.every(({ Key = '', Values }) =>
          Values?.some((value) => Key.startsWith('tag:') && tags?.[Key.slice(4)] === value),
        ),
      )
      .map(({ instanceId }) => instanceId);
  }

  /** Tell the model when a machine dies by itself. Results of what it was running are then lost. */
  agentStopped(instanceId: string): void {
    this.#unfinished.set(instanceId, new Set(this.#unfinished.get(instanceId)));
  }

  /** Tell the model when a machine boots by itself. Its agent runs unfinished commands again, however old. */
  agentStarted(instanceId: string): void {
    const unfinished = this.#unfinished.get(instanceId) ?? [];
    this.#unfinished.set(instanceId, new Set());
    for (const invocation of unfinished) {
      if (this.#context.happens(this.#context.hazards.replayChance)) this.#execute(invocation);
    }
  }

  #admit(action: string): void {
    if (!this.#buckets.take(action, BUCKET)) throw new AwsError('ThrottlingException', 'Rate exceeded');
  }

  #accepts(instanceId: string): boolean {
    const state = this.#fleet.instances.get(instanceId)?.state;
    if (state === undefined || state === 'terminated' || state === 'shutting-down') return false;
    const { refuseAbsentAgentChance } = this.#context.hazards;
    return this.#machines.agentReachable(instanceId) || !this.#context.happens(refuseAbsentAgentChance);
  }

  #broadcast(input: sdk.SendCommandRequest, run: DocumentRun, deliveryTimeoutMs: number): void {
    const targets = this.targeted(input.Targets ?? []);
    const invocations: Invocation[] = [];
    this.#broadcasts.set(run.commandId, { targets: targets.length, invocations });
    this.#context.after([HOUR, HOUR], () => this.#broadcasts.delete(run.commandId));
    const dispatch = (id: string) => void invocations.push(this.#dispatch(id, run, deliveryTimeoutMs));
    fanOut(this.#context, input, targets, dispatch, () => {
      const { CompletedCount, ErrorCount } = this.#counts(invocations);
      return { running: invocations.length - CompletedCount, errors: ErrorCount };
    });
  }

  #broadcastOf(commandId: string) {
    const broadcast = this.#broadcasts.get(commandId);
    if (!broadcast) throw new AwsError('InvalidCommandId', '');
    return broadcast;
  }

  #counts(invocations: Invocation[]) {
    const now = this.#context.clock.now();
    const count = (...details: string[]) =>
      invocations.filter((one) => details.includes(statusOf(one, now).StatusDetails)).length;
    return {
      CompletedCount: invocations.length - count('Pending', 'Delayed', 'InProgress'),
      ErrorCount: count('Failed', 'ExecutionTimedOut'),
      DeliveryTimedOutCount: count('DeliveryTimedOut'),
    };
  }

  #dispatch(instanceId: string, run: DocumentRun, deliveryTimeoutMs: number): Invocation {
    const context = this.#context;
    const { hazards, clock } = context;
    const invocation: Invocation = {
      instanceId,
      run,
      visibleAt: clock.now() + context.draw(hazards.invocationUnseen),
      expiresAt: clock.now() + deliveryTimeoutMs + run.timeoutMs,
    };
    const key = `${run.commandId} ${instanceId}`;
    this.#invocations.set(key, invocation);
    const kept = deliveryTimeoutMs + run.timeoutMs + HOUR;
    context.after([kept, kept], () => this.#invocations.delete(key));

    const deliver = () => {
      if (!invocation.delivered && !this.#machines.agentReachable(instanceId)) {
        invocation.delayed = true;
        if (context.happens(hazards.undeliverableChance)) invocation.verdict ??= 'Undeliverable';
      }
      this.#whenReachable(invocation, () => this.#execute(invocation));
    };
    context.after(context.happens(hazards.lateChance) ? hazards.lateness : hazards.delivery, deliver);
    if (context.happens(hazards.repeatChance)) context.after(hazards.lateness, deliver);
    return invocation;
  }

  #whenReachable(invocation: Invocation, act: () => void): void {
    if (this.#context.clock.now() >= invocation.expiresAt) return;
    if (this.#machines.agentReachable(invocation.instanceId)) act();
    else this.#context.after(this.#context.hazards.redelivery, () => this.#whenReachable(invocation, act));
  }

  #execute(invocation: Invocation): void {
    const { instanceId, run } = invocation;
    const life = this.#unfinished.get(instanceId) ?? new Set();
    this.#unfinished.set(instanceId, life.add(invocation));
    invocation.delivered = true;
    void this.#machines.runDocument(instanceId, run).then((result) =>
      this.#whenReachable(invocation, () => {
        if (this.#unfinished.get(instanceId) !== life) return;
        life.delete(invocation);
        if (!invocation.verdict) invocation.result ??= result;
      }),
    );
  }
}

function statusOf({ result, delayed, delivered, verdict, expiresAt }: Invocation, now: number) {
  const status = (Status: sdk.CommandInvocationStatus, StatusDetails: string = Status) => ({
    Status,
    StatusDetails,
  });
  if (verdict) return status(verdict === 'Cancelled' ? verdict : 'Failed', verdict);
  if (result?.timedOut) return status('TimedOut', 'ExecutionTimedOut');
  if (result) return status(result.exitCode === 0 ? 'Success' : 'Failed');
  if (now >= expiresAt) return status('TimedOut', 'DeliveryTimedOut');
  return status(delivered ? 'InProgress' : delayed ? 'Delayed' : 'Pending');
}

function checkRange(member: string, value: number, least: number, most: number): void {
  if (value >= least && value <= most) return;
  const message = `Value '${value}' at '${member}' failed to satisfy constraint: it must be from ${least} to ${most}`;
  throw new AwsError('ValidationException', message);
}
