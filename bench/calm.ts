/** Shows that speed is not bought with false alarms: trouble just short of a threshold must not cross it. */
import { availableParallelism, loadavg } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../lib/base/errors.ts';
import { MINUTE, SECOND } from '../lib/base/time.ts';
import { loadConfig } from '../lib/config/load.ts';
import type { LocalCloud } from '../lib/local/cloud.ts';
import { offlineEnvironment } from '../lib/local/offline.ts';
import type { GroupSpec } from '../lib/spec/group.ts';
import { count } from '../test/support/arguments.ts';
import { type Machine, type Rig, startRig } from '../test/support/network/rig.ts';
import {
  configFileOf,
  countPowerOffs,
  deploy,
  NO_BACK_OFF,
  statusOf,
  steadyActive,
  WITH_ROLES,
  WITHOUT_ROLES,
} from './contenders/understudy.ts';
import { Watchers } from './contenders/watchers.ts';
import { CONTROL, PORT, SERVICE, startClient } from './service.ts';
import { seconds } from './table.ts';
import { until } from './until.ts';

interface Trouble {
  /** The threshold that it stays under. */
  setting: string;
  thresholdOf(spec: GroupSpec): number;
  /** Returns how long it really lasted, if that may differ. */
  cause: (rig: Rig, host: Machine, ms: number) => Promise<number | void>;
}

interface Trial {
  settings: object;
  troubles: Trouble[];
  /** Its blips outlast `failAfter`, so a takeover begins each time, and must be called off. */
  callsOff?: boolean;
}

const HUNG: Trouble = {
  setting: 'failAfter.hung',
  thresholdOf: (spec) => spec.failAfter.hung,
  cause: pauseService,
};
const SILENT: Trouble = {
  setting: 'failAfter.silent',
  thresholdOf: (spec) => spec.failAfter.silent,
  cause: deafen,
};
const UNHEALTHY: Trouble = {
  setting: 'failAfter.unhealthy',
  thresholdOf: (spec) => spec.failAfter.unhealthy,
  cause: sicken,
};
const COLD_MOVE: Trouble = {
  setting: 'waitBefore.coldMove',
  thresholdOf: (spec) => spec.waitBefore.coldMove,
  cause: pauseService,
};
const STOP: Trouble = {
  setting: 'waitBefore.stop',
  thresholdOf: (spec) => spec.waitBefore.stop,
  cause: cutOff,
};

const COLD = {
  health: WITHOUT_ROLES.health,
  service: {
    commands: {
      promote: `setsid ${SERVICE} </dev/null >/dev/null 2>&1 &`,
      demote: `${CONTROL} signal KILL || true`,
    },
  },
};

const TRIALS: Record<string, Trial> = {
  plain: { settings: WITHOUT_ROLES, troubles: [HUNG, SILENT, UNHEALTHY] },
  roles: { settings: WITH_ROLES, troubles: [HUNG, SILENT, UNHEALTHY] },
  cold: { settings: COLD, troubles: [COLD_MOVE] },
  'cut-off': { settings: { ...WITH_ROLES, ...NO_BACK_OFF }, troubles: [STOP], callsOff: true },
};
const LOSS = 0.01;
/** As shares of the threshold. */
const LENGTHS = { least: 0.85, most: 0.95 };
const REST_MS = 3 * SECOND;

const { minutes, busy } = new Command('npm run bench:calm --')
  .description(
    'Runs groups with default settings under busy CPUs, packet loss and blips just under each threshold. None may be crossed.',
  )
  .option('--minutes <count>', 'for how long', count, 30)
  .option('--busy <count>', 'how many busy loops to run', loops, 2 * availableParallelism())
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ minutes: number; busy: number }>();

function loops(text: string): number {
  if (/^\d{1,3}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 0 to 999.');
}

/** The service stands still, while its host goes on accepting connections. */
async function pauseService(_: Rig, host: Machine, ms: number): Promise<void> {
  await host.run(`curl -q --noproxy '*' --silent http://127.0.0.1:${PORT}/pause/${ms}`);
}

/** The service says that it is unwell. */
async function sicken(_: Rig, host: Machine, ms: number): Promise<void> {
  await host.run(`curl -q --noproxy '*' --silent http://127.0.0.1:${PORT}/sicken/${ms}`);
  await delay(ms);
}

/** The host hears nothing. The kernel ends it, since this process may be late on a busy machine. */
async function deafen(_: Rig, host: Machine, ms: number): Promise<void> {
  await host.namespace.run(`nft -f - <<'END'
table inet pause
delete table inet pause
table inet pause {
  set deaf { type ifname; flags timeout; elements = { "eth0" timeout ${ms}ms }; }
  chain in { type filter hook prerouting priority -300; iifname @deaf drop; }
}
END`);
  await delay(ms);
}

/** SSM is cut off too, or it would fence the node and no power-off would be wanted. */
async function cutOff(rig: Rig, host: Machine, ms: number): Promise<number> {
  const heal = await rig.cut(host, 'everyone');
  const cutAt = performance.now();
  await delay(ms);
  await heal();
  return performance.now() - cutAt;
}

/** Returns what troubles the group's active until a given time, and then says whether the promise was kept. */
async function prepare(rig: Rig, cloud: LocalCloud, group: string, { troubles, callsOff }: Trial) {
  const active = await steadyActive(cloud, group);
  const first = await statusOf(cloud, group);
  const answers = startClient(await rig.addHost(), rig.address(group));
  const spec = loadConfig(configFileOf(rig)).groups[group]?.spec;
  if (!spec) throw new Error(`The group ${group} is not deployed.`);
  const kinds = troubles.map((trouble) => ({
    ...trouble,
    thresholdMs: trouble.thresholdOf(spec),
    lengths: [] as number[],
  }));
  const powerOffs = countPowerOffs(cloud, group);
  // On so busy a machine, a call to the local cloud may time out.
  const status = () => until('the status', () => statusOf(cloud, group).catch(() => undefined));
  const isCalm = async () => {
    const { epoch, active: serving } = await status();
    return powerOffs() === 0 && (callsOff ? (serving ?? active) === active : epoch === first?.epoch);
  };

  async function troubleUntil(endsAt: number): Promise<void> {
    while (performance.now() < endsAt && (await isCalm())) {
      for (const { cause, thresholdMs, lengths } of kinds) {
        await until('a takeover to be called off', async () => !(await status()).takeover);
        const ms = Math.round(thresholdMs * (LENGTHS.least + Math.random() * (LENGTHS.most - LENGTHS.least)));
        // A node that has been fenced cannot be paused.
        const lastedMs = await cause(rig, rig.node(group, active), ms).catch(async (error: unknown) => {
          if (await isCalm()) throw error;
        });
        lengths.push(lastedMs ?? ms);
        // Short failures add up, so a node must work for longer than it fails.
        await delay(ms + REST_MS * (1 + Math.random()));
      }
    }
  }

  return async (endsAt: number): Promise<boolean> => {
    const failure = await troubleUntil(endsAt).catch(messageOf);
    if (failure) console.log(`${group}: ${failure}`);
    const served = answers();
    const moves = served.filter(
      ({ node }, index) => node !== (served[index - 1]?.node ?? first?.active),
    ).length;
    const isKept = !failure && (await isCalm()) && served.length > 0 && moves === 0;
    console.log(
      `${group}: ${isKept ? 'calm' : 'NOT CALM'}, with ${moves} moves, ${powerOffs()} calls to isolate or stop, and ${served.length} answers to its client`,
    );
    for (const { setting, thresholdMs, lengths } of kinds)
      console.log(
        `  ${lengths.length} of up to ${seconds(Math.max(...lengths))}, against ${setting} of ${seconds(thresholdMs)}`,
      );
    if (isKept) return true;
    const { events } = await cloud.stack.admin({ call: 'history', group });
    for (const event of events) console.log(JSON.stringify(event));
    return false;
  };
}

Object.assign(process.env, offlineEnvironment());
const rig = await startRig();
try {
  const watchers = new Watchers();
  const settings = Object.entries(TRIALS).map(([group, trial]) => [group, trial.settings] as const);
  const cloud = await deploy(rig, Object.fromEntries(settings), watchers.underQuota);
  const trials = await watchers.atRest(cloud, () =>
    Promise.all(Object.entries(TRIALS).map(([group, trial]) => prepare(rig, cloud, group, trial))),
  );
  await rig.cut('everyone', 'everyone', { loss: LOSS });
  const burner = await rig.addHost();
  for (let loop = 0; loop < busy; loop++) burner.start('while :; do :; done');
  console.log(
    `${minutes} min with ${busy} busy loops on ${availableParallelism()} cores, and ${LOSS * 100}% packet loss. Local, not AWS.`,
  );

  const endsAt = performance.now() + minutes * MINUTE;
  const outcomes = await Promise.all(trials.map((trial) => trial(endsAt)));
  console.log(`Load average at the end: ${loadavg()[0]?.toFixed(1)}`);
  if (outcomes.includes(false)) process.exitCode = 1;
} finally {
  await rig.close();
}
