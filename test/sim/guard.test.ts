import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HOUR, systemClock } from '../../lib/base/time.ts';
import { GUARD_ACTIONS, guardParameters, parseGuardReply } from '../../lib/guard/protocol.ts';
import { quote } from '../../lib/guard/shell.ts';
import { guardDocument } from '../../lib/spec/document.ts';
import { groupSchema } from '../../lib/spec/rules.ts';
import { Dice } from './engine/dice.ts';
import { GuardModel } from './world/guard.ts';

// The same random commands go to the real guard and to the simulator's model of it. Each of the service's
// commands exits with the status that the test has planned for it, or hangs.
const STEPS = 40;
/** Among all the actions, these would seldom meet. */
const AROUND_STANDBYS = ['repoint', 'repoint', 'restart-standby', 'restart', 'promote', 'demote', 'rejoin'];

const AROUND_ORDERS = ['replicate', 'replicate', 'replicate', 'replicate', 'promote', 'demote', 'repoint'];

/** Only a database's document takes orders. Its scripts are replaced with the test's. */
function documentOf(scripts, cold, script) {
  const nodes = { a: { instanceId: 'i-0000000a' }, b: { instanceId: 'i-0000000b' } };
  const commands = Object.fromEntries(scripts.map((name) => [name, script(name)]));
  const isDatabase = scripts.includes('replicate');
  const probes = { health: { http: { port: 1 } }, ...(!cold && { role: { http: { port: 2 } } }) };
  const settings = isDatabase ? { service: { redis: {} } } : { ...probes, service: { commands } };
  const { parameters, mainSteps } = guardDocument(groupSchema.parse({ nodes, ...settings }));
  const source = mainSteps[0].inputs.runCommand.join('\n');
  const stubbed = source.replace(
    /\b(on_\w+)='?redis_(\w+)'?/g,
    (_, name, own) => `${name}=${quote(script(own))}`,
  );
  return { parameters, source: stubbed };
}

function realGuard(scripts, cold) {
  const home = mkdtempSync(join(tmpdir(), 'guard-model-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const script = (name) =>
    `cd ${home}; read plan <plan.${name}; if [ $plan = hang ]; then true >hanging; exec sleep 60; fi; exit $plan`;
  const document = documentOf(scripts, cold, script);
  const env = {
    ...process.env,
    UNDERSTUDY_STATE_DIR: join(home, 'state'),
    UNDERSTUDY_RUN_DIR: join(home, 'run'),
  };
  return {
    async run(parameters, plans) {
      rmSync(join(home, 'hanging'), { force: true });
      for (const name of scripts) writeFileSync(join(home, `plan.${name}`), `${plans[name]}\n`);
      const text = document.source.replace(
        /\{\{ (\w+) \}\}/g,
        (_, name) => parameters[name] ?? document.parameters[name].default,
      );
      return (await promisify(execFile)('sh', ['-c', text], { cwd: home, env })).stdout;
    },
    hanging: () => vi.waitUntil(() => existsSync(join(home, 'hanging')), { timeout: 30_000, interval: 5 }),
    reboot: () => rmSync(join(home, 'run'), { recursive: true, force: true }),
  };
}

function modelGuard(scripts, cold) {
  const disk = { epoch: 0, rank: 0 };
  let plans, guard, hung;
  const service = {
    cold,
    has: (name) => scripts.includes(name),
    inspect: () => [],
    start(name, _epoch, exit) {
      if (plans[name] === 'hang') hung();
      else queueMicrotask(() => exit(plans[name]));
      return () => {};
    },
  };
  const reboot = (boot) => (guard = new GuardModel(service, systemClock, disk, boot));
  return {
    reboot,
    run(parameters, planned) {
      plans = planned;
      const hanging = new Promise((resolve) => (hung = () => resolve('hanging')));
      const reply = guard.run(parameters);
      return { reply, first: Promise.race([reply, hanging]) };
    },
  };
}

const VICTIM = { node: 'b', ip: '10.0.0.2', instanceId: 'i-0000000b', call: 'call' };

function parametersOf(action, epoch, boot, deadline = Date.now() + HOUR, order?) {
  // The shortest inspection skips the service's own checks.
  const timeoutMs = action === 'inspect' ? 1000 : 60_000;
  const command = { group: 'g', node: 'a', action, epoch, boot, timeoutMs, victim: VICTIM, order };
  return Object.fromEntries(
    Object.entries(guardParameters(command, deadline)).map(([name, [value]]) => [name, value]),
  );
}

const gist = (stdout) => ({
  outcome: parseGuardReply(stdout)?.outcome,
  epoch: parseGuardReply(stdout)?.epoch,
});

test.each([
  { seed: 1, cold: false, extras: ['kill', 'rejoin', 'restart'] },
  { seed: 2, cold: false, extras: ['kill', 'rejoin'] },
  { seed: 3, cold: false, extras: [] },
  { seed: 4, cold: true, extras: ['kill'] },
  ...[5, 6, 7].map((seed) => ({
    seed,
    cold: false,
    extras: ['rejoin', 'restart', 'follow'],
    actions: AROUND_STANDBYS,
  })),
  ...[8, 9].map((seed) => ({ seed, cold: false, extras: ['follow', 'replicate'], actions: AROUND_ORDERS })),
])(
  'the model answers as the real guard does: $seed',
  async ({ seed, cold, extras, actions = GUARD_ACTIONS.filter((action) => action !== 'replicate') }) => {
    const dice = new Dice(seed);
    const scripts = ['promote', 'demote', ...extras];
    const real = realGuard(scripts, cold);
    const model = modelGuard(scripts, cold);
    const succeed = Object.fromEntries(scripts.map((name) => [name, 0]));
    const interrupted = [];
    let epoch = 2;
    let boot = 'never';

    async function both(parameters, plans) {
      const modelled = model.run(parameters, plans);
      const actual = real.run(parameters, plans);
      if ((await modelled.first) === 'hanging') {
        await real.hanging();
        interrupted.push([modelled.reply, actual]);
      } else expect(gist(await actual), JSON.stringify(parameters)).toEqual(gist(await modelled.reply));
    }

    async function endHangingCommands() {
      await both(parametersOf('demote', (epoch += 2)), succeed);
      for (const [modelled, actual] of interrupted.splice(0)) {
        expect(gist(await actual).outcome).toBe(gist(await modelled).outcome);
      }
    }

    for (let step = 0; step < STEPS; step++) {
      const lastBoot = boot;
      if (step === 0 || dice.chance(0.1)) {
        if (step > 0) await endHangingCommands();
        real.reboot();
        boot = parseGuardReply(await real.run(parametersOf('inspect', 0), succeed)).boot;
        model.reboot(boot);
      }
      const takesOrders = actions.includes('replicate');
      if (dice.chance(takesOrders ? 0.2 : 0.4)) epoch++;
      // Few numbers, so that orders often come twice or after a later one.
      const order = takesOrders
        ? { serial: dice.pick([1, 2, 2, 3]), is: dice.pick(['alone', 'alone', 'released']) }
        : undefined;
      const plans = Object.fromEntries(
        scripts.map((name) => [name, dice.pick(name === 'kill' ? [0, 1, 2] : [0, 0, 0, 1, 'hang'])]),
      );
      const deadline = Date.now() + (dice.chance(0.1) ? -HOUR : HOUR);
      await both(
        parametersOf(dice.pick(actions), epoch - dice.pick([0, 0, 0, 1]), lastBoot, deadline, order),
        plans,
      );
    }
    await endHangingCommands();
  },
);
