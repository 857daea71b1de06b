import { readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MINUTE } from '../../lib/base/time.ts';
import { changesIn, isGuard, watch } from '../support/end-to-end.ts';
import { eventually, pair } from '../support/local-cloud.ts';
import { program } from './ledger.ts';
import { deploy, testRig } from './support.ts';

const GROUPS = ['one', 'two', 'three', 'four'];
const HANDOVERS = 8;
/** Longer than a probe must hang to count. */
const AFTERMATH_MS = 7000;

const probe = (path) => ({ http: { port: 80, path } });
const SETTINGS = {
  health: probe('/health'),
  role: probe('/active'),
  ready: probe('/ready'),
  service: {
    commands: { promote: ': >"$UNDERSTUDY_RUN_DIR/active"', demote: 'rm -f "$UNDERSTUDY_RUN_DIR/active"' },
  },
  local: { boot: `exec ${program('one-at-a-time')}` },
};

const isFrozen = (pid) => /^State:\s+T/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));

/** The connections to nodes that are held by an invocation that has returned, as its host's kernel lists them. */
async function leftOpen(host) {
  const sockets = await host.run('ss --no-header --tcp --numeric --processes dport = :80');
  return [...sockets.matchAll(/^.*pid=(\d+).*$/gm)].filter(([, pid]) => isFrozen(pid)).map(([line]) => line);
}

test('watchers that hand over leave no connection open to a service that takes one at a time', async () => {
  const rig = await testRig();
  const groups = GROUPS.map((name, index) => [name, pair(2 * index + 1, SETTINGS)]);
  const cloud = await deploy(rig, Object.fromEntries(groups), { scheduleMs: 10 * MINUTE });
  async function epochsWhenSteady() {
    const epochs = [];
    for (const name of GROUPS) epochs.push((await watch(cloud, name).untilSteady('a')).epoch);
    return epochs;
  }
  const epochs = await epochsWhenSteady();
  const harm = [];
  cloud.calls.intercept((call, proceed) => {
    const isCommand = call.action === 'SendCommand' && !isGuard('inspect')(call);
    if (isCommand || changesIn([call]).length > 0) harm.push(call);
    return proceed();
  });

  async function handOver([name, watcher]) {
    for (let round = 0; round < HANDOVERS; round++) {
      void watcher.invoke({});
      await eventually(() => expect(watcher.concurrency).toBe(1));
      expect.soft(await leftOpen(rig.watcher(name))).toEqual([]);
      // The probes keep a rhythm, and the handovers should meet every part of it.
      await delay(37 * round);
    }
  }
  await Promise.all(Object.entries(cloud.stack.watchers).map(handOver));
  await delay(AFTERMATH_MS);

  expect(harm).toEqual([]);
  expect(await epochsWhenSteady()).toEqual(epochs);
}, 240_000);
