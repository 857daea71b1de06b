import prettyMs from 'pretty-ms';

/** In UTC, as CloudWatch's logs are, so that two people reading it mean the same moment. */
export function formatTime(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}

export function formatDuration(milliseconds: number): string {
  return prettyMs(Math.max(milliseconds, 0), { unitCount: 2 });
}
