/** How MySQL's plugins have a client prove that it knows a password. */
import { createHash, publicEncrypt } from 'node:crypto';
import { xor } from '../common/xor.ts';
import { type Challenge, terminated } from './packets.ts';

export const NATIVE = 'mysql_native_password';
export const CACHING = 'caching_sha2_password';
export const CLEAR = 'mysql_clear_password';

/** What caching_sha2_password says when it has not seen the password since it started, and how to ask for its key. */
export const WANTS_PASSWORD = 0x04;
export const ASK_FOR_KEY = Buffer.of(0x02);

const hashing =
  (algorithm: string) =>
  (...parts: (Buffer | string)[]) =>
    parts.reduce((hash, part) => hash.update(part), createHash(algorithm)).digest();
const sha1 = hashing('sha1');
const sha256 = hashing('sha256');

export function takesProof(plugin: string): boolean {
  return plugin === NATIVE || plugin === CACHING;
}

export function proofOf(password: string, { plugin, nonce }: Challenge): Buffer {
  if (password === '') return Buffer.alloc(0);
  const once = plugin === NATIVE ? sha1(password) : sha256(password);
  return xor(once, plugin === NATIVE ? sha1(nonce, sha1(once)) : sha256(sha256(once), nonce));
}

export function encrypted(password: string, nonce: Buffer, key: Buffer): Buffer {
  return publicEncrypt(key, xor(terminated(password), nonce));
}

/** An answer that has the right form and is wrong, so that the server refuses a login and counts no broken handshake. */
export function wrongAnswerTo(plugin: string): Buffer {
  return Buffer.alloc(plugin === 'client_ed25519' ? 64 : 1);
}
