import prettyMs from 'pretty-ms';

export { timeInWords as formatTime } from '../core/words.ts';

export function formatDuration(milliseconds: number): string {
  return prettyMs(Math.max(milliseconds, 0), { unitCount: 2 });
}
