import { createHash } from 'node:crypto';

/** Short enough to keep in the state item, where only equality matters. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 11);
}
