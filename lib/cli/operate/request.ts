import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, UnavailableError } from '../../base/errors.ts';
import { duration } from '../../base/fields.ts';
import { oneLine, type Style, type Terminal } from '../../base/terminal.ts';
import { MINUTE, SECOND } from '../../base/time.ts';
import type { Operation, Progress } from '../../failover/state/operator.ts';
import { requestId } from '../../status/api.ts';
import { read } from '../common/arguments.ts';
import type { Invocation } from '../common/context.ts';
import { type Admin, connect } from './admin-client.ts';
import { namedGroup, prepare } from './prepare-request.ts';
import { staleWarning } from './status-view.ts';

const patience = duration('1s', '24h');

const FIRST_POLL = 50;

const ENDINGS: Record<Progress['outcome'], { word: string; style: Style; exitCode: number }> = {
  done: { word: 'Done', style: 'green', exitCode: 0 },
  scheduled: { word: 'Scheduled', style: 'green', exitCode: 0 },
  refused: { word: 'Refused', style: 'red', exitCode: 1 },
  failed: { word: 'Failed', style: 'red', exitCode: 1 },
  pending: { word: 'Still pending', style: 'yellow', exitCode: 1 },
};

/** Every verb that asks for something: look, confirm, ask, and wait for the answer. */
export async function request(invocation: Invocation): Promise<number> {
  const { options, terminal } = invocation;
  const timeout = read('--timeout', patience, options.timeout);
  const id = read('--request-id', requestId, options.requestId ?? randomUUID());
  const admin = await connect(options);

  const status = await admin.call({ call: 'status', group: namedGroup(invocation) }, timeout);
  const { group, operation, consequence, warning } = prepare(invocation, status);
  const stale = staleWarning(status);
  if (stale) terminal.note(stale);
  if (consequence && options.yes) terminal.note(consequence);
  else if (consequence) await terminal.confirm(consequence);
  if (warning && (options.yes || !terminal.isInteractive)) terminal.note(warning);
  else if (warning) await terminal.confirm(warning);

  const wait = new Wait(terminal, timeout);
  let progress = await ask(admin, { group, id, operation }, wait);
  if (progress.outcome === 'pending') {
    terminal.note(
      `Stopped waiting, but the request stands. To wait again, repeat it with --request-id ${id}`,
    );
  } else if (options.wait && progress.outcome === 'done' && 'node' in operation) {
    const waiting: Progress = {
      ...progress,
      outcome: 'pending',
      reason: `Waiting for ${operation.node} to be ready.`,
    };
    progress = await wait.for(waiting, (left) => readiness(admin, group, operation.node, left));
  }

  const { word, style, exitCode } = ENDINGS[progress.outcome];
  const ending = `${options.dryRun && exitCode === 0 ? 'Dry run' : word}: ${progress.reason}`;
  terminal.result({ group, id, ...progress }, () => terminal.paragraph(ending, 0, style));
  return exitCode;
}

/** Asks and waits, for a verb that prints nothing but what its scripts expect. */
export function askQuietly(admin: Admin, group: string, operation: Operation): Promise<Progress> {
  return ask(admin, { group, id: randomUUID(), operation }, new Wait(undefined, 10 * MINUTE));
}

async function ask(
  admin: Admin,
  { group, id, operation }: { group: string; id: string; operation: Operation },
  wait: Wait,
) {
  const first = await admin
    .call({ call: 'request', group, id, by: operator(), wish: operation }, wait.timeout)
    .catch(inDoubt(id));
  return wait.for(first, (left) => admin.call({ call: 'progress', group, id }, left)).catch(lostSight(id));
}

function operator(): string {
  const { USER, LOGNAME, USERNAME } = process.env;
  return `${USER || LOGNAME || USERNAME || 'operator'}@${hostname()}`.slice(0, 128);
}

function inDoubt(id: string) {
  return (error: unknown): never => {
    if (!(error instanceof UnavailableError)) throw error;
    throw new Error(
      `${error.message.replace(/\.?$/, '.')} The request may have arrived; repeat it with --request-id ${id} to act once.`,
    );
  };
}

function lostSight(id: string) {
  return (error: unknown): never => {
    throw new Error(`Request ${id} was made, but its outcome is unknown: ${messageOf(error)}`);
  };
}

async function readiness(admin: Admin, group: string, node: string, deadline: number): Promise<Progress> {
  const status = await admin.call({ call: 'status', group }, deadline);
  const seen = status.groups[group];
  const facts = seen?.nodes[node];
  if (!seen || !facts) throw new Error(`Group ${group} no longer has a node ${node}.`);
  const report = (outcome: Progress['outcome'], reason: string) => ({
    outcome,
    reason,
    active: seen.active,
    epoch: seen.epoch,
  });
  if (status.stale) return report('pending', 'No watcher is reporting.');
  if (seen.active === node && facts.health === 'healthy') return report('done', `${node} is active.`);
  if (facts.ready) return report('done', `${node} is ready to take over.`);
  return report('pending', `${node} is not ready: ${facts.obstacle ?? `it is ${facts.health}`}.`);
}

/** One allowance of time, spent polling and telling the operator what changes. */
class Wait {
  readonly #start = performance.now();
  readonly #terminal: Terminal | undefined;
  readonly timeout: number;
  #told = '';

  constructor(terminal: Terminal | undefined, timeout: number) {
    this.#terminal = terminal;
    this.timeout = timeout;
  }

  /** Resolves to a pending progress only when time has run out. */
  async for(first: Progress, poll: (left: number) => Promise<Progress>): Promise<Progress> {
    let progress = first;
    let news = first.reason;
    for (let delay = FIRST_POLL; progress.outcome === 'pending'; delay = Math.min(delay * 1.2, SECOND)) {
      if (this.#left() <= delay) break;
      this.#tell(news);
      await sleep(delay);
      try {
        progress = await poll(this.#left());
        news = progress.reason;
      } catch (error) {
        if (!(error instanceof UnavailableError)) throw error;
        news = error.message;
      }
    }
    return progress;
  }

  #left(): number {
    return this.#start + this.timeout - performance.now();
  }

  #tell(news: string): void {
    const seconds = ((performance.now() - this.#start) / SECOND).toFixed(1);
    if (news !== this.#told) this.#terminal?.note(`${seconds.padStart(6)}s  ${oneLine(news)}`);
    this.#told = news;
  }
}
