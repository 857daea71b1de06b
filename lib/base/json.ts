import { isDeepStrictEqual } from 'node:util';

/** Whether two texts of JSON hold the same data, whatever the order of their keys. */
export function isSameJson(one: string, other: string): boolean {
  return one === other || isDeepStrictEqual(JSON.parse(one), JSON.parse(other));
}
