import { setTimeout as sleep } from 'node:timers/promises';
import { UnavailableError } from '../../base/errors.ts';
import { name } from '../../base/fields.ts';
import type { Terminal } from '../../base/terminal.ts';
import { SECOND } from '../../base/time.ts';
import { timeInWords } from '../../base/words.ts';
import type { Status } from '../../status/api.ts';
import { read } from '../common/arguments.ts';
import type { Invocation } from '../common/context.ts';
import { connect } from './admin-client.ts';
import { statusLines } from './status-view.ts';

export async function status({ args, options, terminal }: Invocation): Promise<number> {
  const group = read('group', name.optional(), args[0]);
  const admin = await connect(options);
  const look = () => admin.call({ call: 'status', group });
  const first = await look();
  if (options.watch) await watch(first, look, terminal);
  else terminal.result(first, () => statusLines(first, terminal));
  return 0;
}

/** Redraws a screen each second. A pipe gets each change. */
async function watch(first: Status, look: () => Promise<Status>, terminal: Terminal): Promise<void> {
  let shown = '';
  let latest: Status | UnavailableError = first;
  while (!terminal.closed) {
    const gist = gistOf(latest);
    if (terminal.redraws || gist !== shown) show(latest, terminal);
    shown = gist;
    await sleep(SECOND);
    latest = await look().catch((error: unknown) => {
      if (error instanceof UnavailableError) return error;
      throw error;
    });
  }
}

function gistOf(latest: Status | Error): string {
  if (latest instanceof Error) return latest.message;
  return JSON.stringify([
    latest.stale,
    latest.groups,
    Object.values(latest.watchers).map(({ live }) => live),
  ]);
}

function show(latest: Status | Error, terminal: Terminal): void {
  terminal.clear();
  if (latest instanceof Error) {
    const { message } = latest;
    terminal.result({ error: { kind: 'failed', message } }, () => terminal.paragraph(message, 0, 'red'));
  } else {
    terminal.result(latest, () => [
      terminal.paint('dim', timeInWords(latest.at)),
      ...statusLines(latest, terminal),
      '',
    ]);
  }
}
