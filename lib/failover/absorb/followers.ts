import type { EffectOf, Result } from '../../core/effects.ts';
import { type FollowersFinding, type Following, ROUND_MS, type Tally } from '../../core/followers.ts';
import type { GroupState, Stamp } from '../../core/state.ts';
import { MINUTE } from '../../core/time.ts';
import { quoted } from '../../core/words.ts';

/** Workers come and go, so the history hears of a change no more often than this. */
const QUIET_MS = 10 * MINUTE;
/** No table has counted further, so a worker that claims more is not believed. */
const HIGHEST_EPOCH = 2 ** 32;

type Outcome = [finding: FollowersFinding, sentence: string];

/** Writes a round into the state. Returns a sentence for the history, if there is news. */
export function noteRound(
  { following, breadcrumb }: GroupState,
  { effect, round = {}, startedAt }: Result<EffectOf<'follow'>>,
  now: Stamp,
): string | undefined {
  if (following?.epoch !== effect.epoch || breadcrumb.epoch !== effect.epoch) return undefined;
  const { commandId, tally, trouble } = round;
  if (commandId === undefined) {
    following.unsentSince ??= startedAt;
    if (now < following.unsentSince + MINUTE) return undefined;
    following.dueAt = startedAt + ROUND_MS;
    return news(
      following,
      ['unsent', `The followers cannot be told that ${effect.node} is active (${trouble}).`],
      now,
    );
  }
  following.commandId = commandId;
  following.dueAt = startedAt + ROUND_MS;
  delete following.unsentSince;
  if (!tally || overtake(following, tally)) return undefined;
  return news(following, outcomeOf(tally, effect.node), now);
}

/** A table that has lost writes must not lock the workers' guards out. */
function overtake(following: Following, { failures }: Tally): boolean {
  const held = failures.map(({ reply }) => reply?.epoch ?? 0).filter((epoch) => epoch < HIGHEST_EPOCH);
  const highest = Math.max(0, ...held);
  if (highest <= following.epoch + following.lead) return false;
  following.lead = highest + 1 - following.epoch;
  following.dueAt = 0;
  delete following.commandId;
  return true;
}

function outcomeOf({ targets, failed, unreached, failures: [first] }: Tally, node: string): Outcome {
  const some = (count: number) => `${count} of ${targets} followers`;
  if (targets === 0) return ['none', "No instance that Systems Manager knows has the followers' tag."];
  if (failed > 0) {
    const cause =
      first && ` (${first.instanceId}: ${quoted(first.reply?.detail ?? first.reply?.outcome ?? 'no reply')})`;
    return ['failed', `${some(failed)} failed to follow ${node}${cause ?? ''}, and will be told again.`];
  }
  if (unreached > 0)
    return ['unreached', `${some(unreached)} did not answer, and will be told again that ${node} is active.`];
  return ['informed', `Every follower now knows that ${node} is active.`];
}

function news(following: Following, [finding, sentence]: Outcome, now: Stamp): string | undefined {
  const { finding: known = 'informed', at = -Infinity } = following.reported ?? {};
  if (finding === known || now < at + QUIET_MS) return undefined;
  following.reported = { finding, at: now };
  return sentence;
}
