import { messageOf } from '../../base/errors.ts';
import { SECOND } from '../../base/time.ts';
import { connect, type GroupOptions } from '../election/connect.ts';
import { defaultNode } from '../election/options.ts';
import type { Outcome } from '../once/ledger.ts';
import { Turn } from '../once/turn.ts';
import { runOf } from '../once/words.ts';
import { Keeper, type Program, SIGNALS } from './keeper.ts';
import type { Ending } from './messages.ts';

/** A call that hangs must leave time for another within the lease. */
const DEADLINE_MS = SECOND;

/** Runs a program unless some host has claimed this key, and never a second time. Gives the exit code. */
export async function runOnce(
  options: GroupOptions & { node?: string },
  key: string,
  program: Program,
): Promise<number> {
  const { group, node = defaultNode() } = options;
  const connection = connect(options, DEADLINE_MS);
  const stop = new AbortController();
  const turn = new Turn(connection, node, key, stop.signal);
  let keeper: Keeper | undefined;

  function onSignal(): void {
    if (stop.signal.aborted) return keeper?.kill();
    stop.abort(new Error(`A signal came before ${runOf({ key })} could begin.`));
    keeper?.stop();
  }

  /** Tries until the program has begun, since the lease may run out just before that. */
  async function run() {
    for (;;) {
      stop.signal.throwIfAborted();
      keeper = new Keeper(program);
      const early = await keeper.ready;
      if (early?.ended === 'failed') throw new Error(`${early.why}.`);
      const started = await turn.start();
      const {
        term,
        run: { epoch },
      } = started;
      const env = {
        UNDERSTUDY_GROUP: group,
        UNDERSTUDY_NODE: node,
        UNDERSTUDY_EPOCH: `${epoch}`,
        UNDERSTUDY_KEY: key,
      };
      const ending = await keeper.run(env, { signal: term.lost, remainingMs: () => term.remainingMs() });
      if (ending.ended !== 'unstarted') return { started, ending };
      await turn.release(started);
    }
  }

  function outcomeOf(ending: Exclude<Ending, { ended: 'unstarted' }>): Outcome {
    const at = connection.clock.wallTime();
    if (ending.ended !== 'killed') return { ...ending, at };
    if (stop.signal.aborted) return { ended: 'stopped', code: ending.code, at };
    return { ended: 'failed', why: 'The lease was lost, so the program was killed', at };
  }

  for (const signal of SIGNALS) process.on(signal, onSignal);
  try {
    if (!(await turn.claim())) return 0;
    const { started, ending } = await run().catch(async (error: unknown) => {
      keeper?.stop();
      await turn.giveBack().catch(() => undefined);
      throw error;
    });
    const outcome = outcomeOf(ending);
    await turn
      .finish(started, outcome)
      .catch((error: unknown) => program.say(`The result could not be recorded. ${messageOf(error)}`));
    if (outcome.ended === 'failed') throw new Error(`${outcome.why}.`);
    return outcome.code;
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
    await turn.close();
  }
}
