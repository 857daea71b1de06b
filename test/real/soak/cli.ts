import { availableParallelism, loadavg } from 'node:os';
import { Command } from 'commander';
import { MINUTE, SECOND } from '../../../lib/base/time.ts';
import { offlineEnvironment } from '../../../lib/local/offline.ts';
import { Dice } from '../../sim/engine/dice.ts';
import { count } from '../../support/arguments.ts';
import { startRig } from '../../support/network/rig.ts';
import { deployLedger } from '../ledger.ts';
import { Soak } from './soak.ts';

/** The defaults, except that failovers never back off. */
const SETTINGS = { flapping: { after: 100, within: '1s' } };

const { minutes, seed } = new Command('npm run soak --')
  .description('Runs the bundles on network hosts under random faults, while clients write to a ledger.')
  .option('--minutes <count>', 'for how long new faults begin', count, 30)
  .option('--seed <number>', 'fixes the faults and their lengths; the timing is real', count, 1)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

Object.assign(process.env, offlineEnvironment());
const startedAt = performance.now();
const elapsedMs = () => performance.now() - startedAt;
const say = (text) => console.log(`${(elapsedMs() / SECOND).toFixed(0).padStart(5)} s  ${text}`);
const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

async function explain({ cloud }, violation) {
  const { events } = await cloud.stack.admin({ call: 'history', group: 'ledger', limit: 30 });
  for (const event of events) console.log(JSON.stringify(event));
  say(`VIOLATION: ${violation.message}`);
}

function report(ledger, soak, loads) {
  const { actives } = ledger.judge();
  const kinds = [...soak.faults].map(([name, times]) => `${name} ${times}`).sort();
  const failovers = actives.slice(1).filter((node, index) => node !== actives[index]).length;
  console.log(
    [
      `Seed ${seed}, ${(elapsedMs() / MINUTE).toFixed(1)} minutes`,
      `${sum([...soak.faults.values()])} faults: ${kinds.join('; ')}`,
      `${failovers} changes of active, and ${actives.length - 1 - failovers} promotions in place`,
      `${ledger.acknowledged().length} acknowledged writes`,
      `At most ${(soak.longestRecoveryMs / SECOND).toFixed(1)} s from the end of a fault to a ready standby`,
      `Load on ${availableParallelism()} cores: ${(sum(loads) / loads.length).toFixed(1)} on average, ${Math.max(...loads).toFixed(1)} at most`,
      process.exitCode ? 'Stopped at the first violation' : '0 violations',
    ].join('\n'),
  );
}

const rig = await startRig();
try {
  const ledger = await deployLedger(rig, SETTINGS, { scheduleMs: 15 * SECOND, warn: say });
  const soak = new Soak(rig, ledger, new Dice(seed));
  const loads = [loadavg()[0]];
  setInterval(() => loads.push(loadavg()[0]), 10 * SECOND).unref();
  try {
    let status = await soak.converge();
    while (elapsedMs() < minutes * MINUTE) status = await soak.round(status, say);
  } catch (violation) {
    process.exitCode = 1;
    await explain(ledger, violation);
  }
  report(ledger, soak, loads);
} finally {
  await rig.close();
}
