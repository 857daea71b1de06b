/** The client's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677), without channel binding. */
import { createHash, createHmac, pbkdf2Sync, randomUUID } from 'node:crypto';
import { xor } from '../common/xor.ts';

export const SCRAM = 'SCRAM-SHA-256';

/** PostgreSQL's default is 4,096. The watcher does nothing else meanwhile, so a server may not ask for any number. */
export const MAX_ITERATIONS = 100_000;
/** Enough for every node of a shard to have a salt of its own, during a rotation. */
const KEYS_KEPT = 1024;

const CHALLENGE = /^r=([^,]+),s=([^,]+),i=([1-9]\d*)(?:,|$)/;

interface Keys {
  client: Buffer;
  stored: Buffer;
  server: Buffer;
}

/** Deriving keys costs several times as much as the rest of a probe, and the salt changes only with the password. */
const derived = new Map<string, Keys>();

export class Scram {
  readonly #password: string;
  readonly #nonce = randomUUID();
  #signature: string | undefined;

  constructor(password: string) {
    this.#password = password;
  }

  /** PostgreSQL already has the user's name. */
  get opening(): string {
    return `n,,n=,r=${this.#nonce}`;
  }

  /** Undefined if the challenge is malformed, is for another login, or asks for too much work. */
  answer(challenge: string): string | undefined {
    const [, nonce = '', salt = '', iterations] = CHALLENGE.exec(challenge) ?? [];
    if (!nonce.startsWith(this.#nonce) || Number(iterations) > MAX_ITERATIONS) return undefined;
    const keys = keysOf(this.#password, salt, Number(iterations));
    const unproven = `c=biws,r=${nonce}`;
    const exchange = `n=,r=${this.#nonce},${challenge},${unproven}`;
    this.#signature = hmac(keys.server, exchange).toString('base64');
    return `${unproven},p=${xor(keys.client, hmac(keys.stored, exchange)).toString('base64')}`;
  }

  /** Whether the server's last word shows that it knows the password too. */
  isSigned(ending: string): boolean {
    return this.#signature !== undefined && ending.split(',')[0] === `v=${this.#signature}`;
  }
}

function keysOf(password: string, salt: string, iterations: number): Keys {
  const id = `${iterations},${salt},${password}`;
  const known = derived.get(id);
  if (known) return known;
  const salted = pbkdf2Sync(prepared(password), Buffer.from(salt, 'base64'), iterations, 32, 'sha256');
  const client = hmac(salted, 'Client Key');
  const keys = {
    client,
    stored: createHash('sha256').update(client).digest(),
    server: hmac(salted, 'Server Key'),
  };
  if (derived.size >= KEYS_KEPT) derived.clear();
  derived.set(id, keys);
  return keys;
}

/** SASLprep's mappings (RFC 4013). PostgreSQL takes a password as it is if it has a control character or an emoji. */
function prepared(password: string): string {
  if (/[\p{Cc}\p{Co}\p{Cn}\u{1F000}-\u{1FFFF}]/u.test(password)) return password;
  return password
    .replaceAll(/[\p{Zs}\u200B]/gu, ' ')
    .replaceAll(/[\u00AD\u1806\u2060\uFEFF]|\u034F|\u200C|\u200D|\p{Variation_Selector}/gu, '')
    .normalize('NFKC');
}

function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}
