import type { Health } from '../health/detector.ts';

/** Completes "node a …". */
export const HEALTH_WORDS: Record<Health, string> = {
  healthy: 'is healthy',
  suspect: 'has just missed a probe',
  pending: 'has not been probed enough yet',
  unknown: 'cannot be judged by any watcher',
  refused: 'refuses connections',
  unhealthy: 'says that it is unhealthy',
  hung: 'accepts connections but does not answer',
  silent: 'is silent',
};

/** Completes "node a …", and names the members of a service set that it is about. */
export function healthInWords({ health, members }: { health: Health; members?: string[] }): string {
  return HEALTH_WORDS[health] + naming(members);
}

export function naming(members: string[] | undefined): string {
  return members ? ` (${listed(members)})` : '';
}

export function listed(items: string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** An error message, fit to stand inside a sentence. */
export function quoted(message: string): string {
  return message.replaceAll(/\s+/g, ' ').trim().slice(0, 200).replace(/\.$/, '');
}

/** In UTC, as CloudWatch's logs are, so that two people reading it mean the same moment. */
export function timeInWords(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
