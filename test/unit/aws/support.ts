import { HOUR } from '../../../lib/base/time.ts';

/** Runs virtual time until the promise has settled. */
export async function settleIn(time, promise) {
  let settled = false;
  const finish = () => (settled = true);
  promise.then(finish, finish);
  await time.run(HOUR, () => settled);
  return promise;
}
