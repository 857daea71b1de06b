import type * as sdk from '@aws-sdk/client-ssm';
import { HOUR, SECOND } from '../../core/time.ts';
import { type BucketSize, Buckets } from './buckets.ts';
import type { Context } from './context.ts';
import { AwsError } from './errors.ts';
import { fanOut } from './fan-out.ts';
import type { Fleet } from './fleet.ts';
import type { CommandDocument, DocumentResult, DocumentRun, Machines } from './machines.ts';

/** AWS publishes no limit, so this one is a guess. */
const BUCKET: BucketSize = [100, 40];
const MAX_STDOUT = 24_000;
const MAX_STDERR = 8000;
const MAX_LISTED_OUTPUT = 2500;

interface Invocation {
  instanceId: string;
  run: DocumentRun;
  visibleAt: number;
  expiresAt: number;
  delivered?: boolean;
  result?: DocumentResult;
}

/** SSM Run Command and its agents. Each API action is the method of its name, and throws AwsError. */
export class SsmModel {
  readonly documents = new Map<string, CommandDocument>();
  readonly #invocations = new Map<string, Invocation>();
  /** The commands that were sent by tag. */
  readonly #broadcasts = new Map<string, { targets: number; invocations: Invocation[] }>();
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
    if (TimeoutSeconds < 30) {
      const message = `Value '${TimeoutSeconds}' at 'timeoutSeconds' failed to satisfy constraint: Member must have value greater than or equal to 30`;
      throw new AwsError('ValidationException', message);
    }
    const document = this.documents.get(DocumentName);
    if (!document) throw new AwsError('InvalidDocument', `Document ${DocumentName} does not exist.`);
    const commandId = [8, 4, 4, 4, 12].map((digits) => this.#context.hex(digits)).join('-');
    const run = prepare(commandId, DocumentName, document, input.Parameters ?? {});
    if (!InstanceIds.every((id) => this.#accepts(id))) {
      throw new AwsError('InvalidInstanceId', 'Instances not in a valid state for account');
    }
    for (const instanceId of InstanceIds) this.#dispatch(instanceId, run, TimeoutSeconds * SECOND);
    if (input.Targets) this.#broadcast(input, run, TimeoutSeconds * SECOND);
    return { Command: { CommandId: commandId, DocumentName, InstanceIds, Status: 'Pending' } };
  }

  getCommandInvocation(input: sdk.GetCommandInvocationRequest): sdk.GetCommandInvocationResult {
    this.#admit('GetCommandInvocation');
    const { CommandId, InstanceId } = input;
    const now = this.#context.clock.now();
    const invocation = this.#invocations.get(`${CommandId} ${InstanceId}`);
    if (!invocation || now < invocation.visibleAt) throw new AwsError('InvocationDoesNotExist', '');
    const { result, run } = invocation;
    return {
      CommandId,
      InstanceId,
      DocumentName: run.documentName,
      ...statusOf(invocation, now),
      ResponseCode: result?.exitCode ?? -1,
      StandardOutputContent: result?.stdout.slice(0, MAX_STDOUT) ?? '',
      StandardErrorContent: result?.stderr.slice(0, MAX_STDERR) ?? '',
    };
  }

  /** Knows only commands that were sent by tag, as does `listCommandInvocations`. */
  listCommands({ CommandId = '' }: sdk.ListCommandsRequest): sdk.ListCommandsResult {
    this.#admit('ListCommands');
    const { targets, invocations } = this.#broadcastOf(CommandId);
    return { Commands: [{ CommandId, TargetCount: targets, ...this.#counts(invocations) }] };
  }

  listCommandInvocations(input: sdk.ListCommandInvocationsRequest): sdk.ListCommandInvocationsResult {
    this.#admit('ListCommandInvocations');
    const { CommandId = '', Filters = [], MaxResults = 50, Details } = input;
    const listed = this.#broadcastOf(CommandId).invocations.map((invocation) => ({
      CommandId,
      InstanceId: invocation.instanceId,
      ...statusOf(invocation, this.#context.clock.now()),
      CommandPlugins: Details ? [{ Output: invocation.result?.stdout.slice(0, MAX_LISTED_OUTPUT) }] : [],
    }));
    const wanted = listed.filter(({ Status }) =>
      Filters.every(({ key, value }) => key === 'Status' && value === Status),
    );
    return { CommandInvocations: wanted.slice(0, MaxResults) };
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
      CompletedCount: invocations.length - count('Pending', 'InProgress'),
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

    const deliver = () => this.#whenReachable(invocation, () => this.#execute(invocation));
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
        invocation.result ??= result;
      }),
    );
  }
}

function statusOf({ result, delivered, expiresAt }: Invocation, now: number) {
  const status = (Status: sdk.CommandInvocationStatus, StatusDetails: string = Status) => ({
    Status,
    StatusDetails,
  });
  if (result?.timedOut) return status('TimedOut', 'ExecutionTimedOut');
  if (result) return status(result.exitCode === 0 ? 'Success' : 'Failed');
  if (now >= expiresAt) return status('TimedOut', 'DeliveryTimedOut');
  return status(delivered ? 'InProgress' : 'Pending');
}

function prepare(
  commandId: string,
  documentName: string,
  document: CommandDocument,
  given: Record<string, string[]>,
): DocumentRun {
  const parameters = resolveParameters(document, given);
  const substitute = (text: string) =>
    text.replace(/\{\{ *(\w+) *\}\}/g, (whole, name: string) => parameters[name] ?? whole);
  const inputs = document.mainSteps[0]?.inputs;
  const seconds = Number(substitute(String(inputs?.timeoutSeconds)));
  return {
    commandId,
    documentName,
    parameters,
    script: () => substitute(inputs?.runCommand?.join('\n') ?? ''),
    // The agent silently replaces a timeout that is out of range.
    timeoutMs: seconds >= 5 && seconds <= 172_800 ? seconds * SECOND : HOUR,
  };
}

function resolveParameters({ parameters = {} }: CommandDocument, given: Record<string, string[]>) {
  const invalid = (name: string) => new AwsError('InvalidParameters', `Parameter "${name}" is not valid.`);
  const unknown = Object.keys(given).find((name) => !(name in parameters));
  if (unknown !== undefined) throw invalid(unknown);
  const resolved: Record<string, string> = {};
  for (const [name, { default: fallback, allowedPattern, allowedValues }] of Object.entries(parameters)) {
    const value = given[name]?.[0] ?? fallback;
    if (value === undefined || allowedValues?.includes(value) === false) throw invalid(name);
    if (allowedPattern !== undefined && !new RegExp(allowedPattern).test(value)) throw invalid(name);
    resolved[name] = value;
  }
  return resolved;
}
