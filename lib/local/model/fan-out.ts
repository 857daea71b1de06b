import type * as sdk from '@aws-sdk/client-ssm';
import type { Context } from './context.ts';

const LOOK_AGAIN: [number, number] = [100, 500];

/** Run Command's rate control: only so many targets at once, and no more of them after too many errors. */
export function fanOut(
  context: Context,
  { MaxConcurrency = '50', MaxErrors = '0' }: sdk.SendCommandRequest,
  targets: string[],
  dispatch: (instanceId: string) => void,
  progress: () => { running: number; errors: number },
): void {
  const share = (limit: string) =>
    limit.endsWith('%') ? Math.ceil((parseInt(limit) * targets.length) / 100) : Number(limit);
  const waiting = [...targets];
  function next(): void {
    const { running, errors } = progress();
    if (errors > share(MaxErrors)) return;
    for (const instanceId of waiting.splice(0, share(MaxConcurrency) - running)) dispatch(instanceId);
    if (waiting.length > 0) context.after(LOOK_AGAIN, next);
  }
  next();
}
