/** The ledger of a group that runs once per key, and the changes to it. Each change is safe to repeat. */
import { z } from 'zod';
import { name } from '../../base/fields.ts';

const KEYS_KEPT = 500;
/** A limit is needed because hosts that die while they wait leave their claims behind. */
const MOST_WAITING = 10;

/** No key starts with "-": if an unquoted `$(date)` were empty, the `--` after it would be the key of every run. */
export const runKey = z
  .string()
  .min(1, 'empty; give a key such as the date, and in a crontab write each % as \\%')
  .max(128, 'too long; use up to 128 characters')
  .regex(/^(?!-)/, 'a key cannot start with "-"; is the key missing?')
  .regex(/^\P{Cc}*$/u, 'remove the line break or other control character')
  .regex(/\S/, 'blank; give a key such as the date');

const claimSchema = z.object({
  /** The id of the process that made the claim. It is also the lock's owner during the run. */
  id: z.string(),
  key: z.string(),
  node: name,
});

const outcomeSchema = z.discriminatedUnion('ended', [
  z.object({ ended: z.literal('itself'), at: z.number(), code: z.int() }),
  z.object({ ended: z.literal('stopped'), at: z.number(), code: z.int() }),
  z.object({ ended: z.literal('failed'), at: z.number(), why: z.string() }),
]);

const runSchema = claimSchema.extend({
  epoch: z.int(),
  startedAt: z.number(),
  outcome: outcomeSchema.optional(),
});

export const ledgerSchema = z.object({
  /** The latest keys to be claimed, oldest first. None of them is claimed again. */
  keys: z.array(z.string()),
  /** The claims whose hosts wait for the lock. */
  waiting: z.array(claimSchema),
  last: runSchema.optional(),
});

export type Claim = z.output<typeof claimSchema>;
export type Outcome = z.output<typeof outcomeSchema>;
export type Run = z.output<typeof runSchema>;
export type Ledger = z.output<typeof ledgerSchema>;

export const EMPTY_LEDGER: Ledger = { keys: [], waiting: [] };

export function holds({ waiting, last }: Ledger, { id }: Claim): boolean {
  return last?.id === id || waiting.some((claim) => claim.id === id);
}

/** While a run is unfinished only the newest key waits, so that claims do not pile up behind a hung program. */
export function withClaim(ledger: Ledger, claim: Claim): Ledger {
  const { keys, waiting, last } = ledger;
  if (keys.includes(claim.key) || last?.key === claim.key) return ledger;
  return {
    keys: [...keys, claim.key].slice(-KEYS_KEPT),
    waiting: last && !last.outcome ? [claim] : [...waiting, claim].slice(-MOST_WAITING),
    last,
  };
}

/** Removes a claim that never ran, so that another host can claim its key. */
export function withoutClaim(ledger: Ledger, claim: Claim): Ledger {
  if (!holds(ledger, claim)) return ledger;
  return {
    keys: ledger.keys.filter((key) => key !== claim.key),
    waiting: ledger.waiting.filter(({ id }) => id !== claim.id),
    last: ledger.last?.id === claim.id ? undefined : ledger.last,
  };
}

/** The epoch keeps out a host that has lost the lock without knowing it. */
export function withStart(ledger: Ledger, run: Run): Ledger {
  if (!holds(ledger, run) || run.epoch < (ledger.last?.epoch ?? 0)) return ledger;
  return { ...ledger, waiting: ledger.waiting.filter(({ id }) => id !== run.id), last: run };
}

export function withOutcome(ledger: Ledger, run: Run): Ledger {
  return ledger.last?.id === run.id ? { ...ledger, last: run } : ledger;
}
