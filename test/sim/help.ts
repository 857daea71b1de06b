import type { Outcome } from './seed.ts';

/** An operator may be needed in no more of the seeds than this, or Understudy could pass by always asking for one. */
export const MOST_HELPED = 0.22;
/** Every one of these seeds has copies to keep, which is what an operator is most often needed for. */
export const MOST_HELPED_WITH_DATABASES = 0.3;

/** Whether an operator did more than take back their own pause, drain, schedule or deploy. */
export function neededHelp({ interventions }: Pick<Outcome, 'interventions'>): boolean {
  return interventions.some((why) => !why.startsWith('own '));
}
