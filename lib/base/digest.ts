import { createHash } from 'node:crypto';

/** Short enough to keep in the state item, where only equality matters. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 11);
}

/** A whole number below the limit, always the same for one text. */
export function scatter(text: string, limit: number): number {
  return createHash('sha256').update(text).digest().readUInt32BE() % limit;
}

/** Hex digits that choose a resource's name or stack. Changing this would replace resources in every stack. */
export function hashOf(text: string, digits: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, digits);
}
