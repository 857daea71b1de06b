/** Runs probes that have secrets, so that no trouble with a secret counts against a node, or hides its death. */
import { type Clock, SECOND } from '../../../base/time.ts';
import { type ErrorReading, type Miss, probeError, type Reading } from '../../../health/reading.ts';
import type { Reveal } from './kind.ts';
import { CachedSecret, type SecretSource } from './secrets.ts';
import type { Secret } from './settings.ts';

/** Servers log each refused login, and some count them. */
const REST_MS = 5 * SECOND;

export interface Login<Answer> {
  ip: string;
  config: object;
  secrets: Secret[];
  ask(reveal: Reveal): Promise<Answer | Miss>;
  knock(): Promise<Reading>;
}

/** By the name of the parameter. */
type Values = Record<string, string>;

interface Refusal {
  error: ErrorReading;
  retryAt: number;
}

export class Logins {
  readonly #source: SecretSource;
  readonly #clock: Clock;
  readonly #secrets = new Map<string, CachedSecret>();
  /** For each probe, by the node and the values that it has refused and not accepted since. */
  readonly #refusals = new WeakMap<object, Map<string, Refusal>>();

  constructor(source: SecretSource, clock: Clock) {
    this.#source = source;
    this.#clock = clock;
  }

  async run<Answer extends Reading>(login: Login<Answer>): Promise<Answer | Miss> {
    const secrets = login.secrets.map(({ parameter }) => [parameter, this.#secret(parameter)] as const);
    const states = await Promise.all(secrets.map(async ([name, one]) => [name, await one.get()] as const));
    const current: Values = Object.create(null) as Values;
    const previous: Values = Object.create(null) as Values;
    for (const [name, state] of states) {
      if (state.is === 'unread') return unlessDown(login, probeError('parameter', state.problem));
      current[name] = state.value;
      previous[name] = state.previous ?? state.value;
    }
    const outcome = await this.#try(login, current);
    if ('reading' in outcome) return outcome.reading;
    for (const [, one] of secrets) one.doubt();
    if (JSON.stringify(previous) !== JSON.stringify(current)) {
      const second = await this.#try(login, previous);
      if ('reading' in second) return second.reading;
      // The node has just given up the old value, so it may well have the new one by now.
      if (second.isNew) outcome.refusal.retryAt = 0;
    }
    return unlessDown(login, outcome.refusal.error);
  }

  async #try<Answer extends Reading>(
    login: Login<Answer>,
    values: Values,
  ): Promise<{ reading: Answer | Miss } | { refusal: Refusal; isNew: boolean }> {
    const refusals = this.#refusals.get(login.config) ?? new Map<string, Refusal>();
    this.#refusals.set(login.config, refusals);
    const key = JSON.stringify([login.ip, values]);
    const earlier = refusals.get(key);
    if (earlier && this.#clock.now() < earlier.retryAt) return { refusal: earlier, isNew: false };

    const answer = await login.ask(({ parameter }) => values[parameter] ?? '');
    const reading: Reading = answer;
    const error = reading.kind === 'error' ? withheld(reading, values) : undefined;
    // Some servers delay their answer to a client that keeps giving a wrong password.
    const refused = error?.cause === 'secret' ? error : reading.kind === 'hung' && earlier?.error;
    if (!refused) {
      if (reading.kind === 'yes' || reading.kind === 'no') refusals.delete(key);
      return { reading: error ?? answer };
    }
    const refusal = { error: refused, retryAt: this.#clock.now() + REST_MS };
    refusals.set(key, refusal);
    return { refusal, isNew: !earlier };
  }

  #secret(name: string): CachedSecret {
    const secret = this.#secrets.get(name) ?? new CachedSecret(name, this.#source, this.#clock);
    this.#secrets.set(name, secret);
    return secret;
  }
}

/** It takes no secret to find that nothing answers. */
async function unlessDown(login: Login<unknown>, error: ErrorReading): Promise<Miss> {
  const reading = await login.knock();
  return reading.kind === 'refused' || reading.kind === 'silent' || reading.kind === 'hung' ? reading : error;
}

/** For a server that knows a secret without having been sent it. One that was sent it is not quoted at all. */
function withheld(error: ErrorReading, values: Values): ErrorReading {
  const detail = Object.values(values).reduce((text, value) => text.replaceAll(value, '***'), error.detail);
  return { ...error, detail };
}
