import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { storePorts } from '../../lib/aws/store-ports.ts';
import { built } from '../../lib/base/built.ts';
import { MINUTE } from '../../lib/base/time.ts';
import type { LocalCloud } from '../../lib/local/index.ts';
import { adminFunctionName, type Deployment } from '../../lib/spec/deployment.ts';
import { groupSchema } from '../../lib/spec/rules.ts';
import { planShards, watcherOfShard } from '../../lib/spec/shards.ts';
import { writeSpec } from '../../lib/store/specs.ts';
import type { Key } from '../../lib/store/store.ts';
import { keys, sessionsOf, Table } from '../../lib/store/table.ts';
import { cpuMeter, withSite } from '../budget/site.ts';
import { median } from '../figures.ts';
import { Fleet } from './fleet.ts';
import { localPair } from './local.ts';
import { hex, pairConfig, ZONES } from './pair.ts';

export interface Timing {
  ms: number;
  /** Of the admin function, whose share of a core on Lambda goes by its memory. */
  adminCpuMs: number;
  bytes: number;
}

const COMMANDS = ['status', 'status group-0', 'doctor', 'doctor group-0', 'validate'];

/** The built CLI and the real admin bundle, on a table filled with copies of what one simulated group left. */
export function timeCommands(count: number, runs: number): Promise<Record<string, Timing>> {
  const configs = Object.fromEntries(
    Array.from({ length: count }, (_, at) => [`group-${at}`, pairConfig(at)]),
  );
  return withSite(
    1,
    async (cloud) => {
      await cloud.stack.removeGroups();
      for (const watcher of Object.values(cloud.stack.watchers)) watcher.close();
      await fill(cloud, configs);
      const site = {
        name: 'scale',
        vpcId: `vpc-${hex(1)}`,
        subnetIds: [`subnet-${hex(1)}`, `subnet-${hex(2)}`],
      };
      writeFileSync(join(cloud.sharedDirectory, 'understudy.yaml'), stringify({ ...site, groups: configs }));

      const timings: Record<string, Timing> = {};
      for (const command of COMMANDS) {
        const all: Timing[] = [];
        while (all.length < runs) all.push(await time(cloud, command));
        const middle = (field: keyof Timing) => median(all.map((one) => one[field]));
        timings[command] = { ms: middle('ms'), adminCpuMs: middle('adminCpuMs'), bytes: middle('bytes') };
      }
      return timings;
    },
    localPair,
  );
}

/** Rejects unless the command succeeds, which for `doctor` means that every group is ready. */
async function time(cloud: LocalCloud, command: string): Promise<Timing> {
  const admin = cloud.stack.functions.get(adminFunctionName(cloud.env.UNDERSTUDY_CONTROLLER ?? '', 'view'));
  const run = (...args: string[]) =>
    promisify(execFile)(process.execPath, [built('bin/understudy.js'), ...command.split(' '), ...args], {
      cwd: cloud.sharedDirectory,
      env: cloud.env,
      maxBuffer: Infinity,
    });
  const bytes = JSON.stringify(JSON.parse((await run('--json')).stdout)).length;
  const [startedAt, spent] = [performance.now(), admin && cpuMeter(cloud, admin)];
  await run();
  return { ms: performance.now() - startedAt, adminCpuMs: spent?.() ?? NaN, bytes };
}

async function fill(
  cloud: LocalCloud,
  configs: Record<string, ReturnType<typeof pairConfig>>,
): Promise<void> {
  const model = new Fleet({ groups: 1 });
  await model.start();
  await model.run(MINUTE / 2);
  Object.assign(process.env, cloud.env);
  const { store, clock, random } = storePorts(cloud.env);
  const table = new Table(store, clock, random);
  for (const item of await store.list(sessionsOf(0))) await store.delete(item, item.writeId);
  const copy = (from: Key, index = 0): object =>
    JSON.parse(
      (model.table.peek(from) ?? '').replace(
        /i-0{16}([01])/g,
        (_, node) => `i-${hex(2 * index + Number(node))}`,
      ),
    ) as object;
  const put = (key: Key, value: object) => table.replace({ key, writeId: undefined }, value);

  const names = Object.keys(configs);
  const specs = Object.entries(configs).map(([name, config]) => [name, groupSchema.parse(config)] as const);
  for (const { index: shard, groups } of planShards(Object.fromEntries(specs))) {
    for (const name of groups) {
      const index = names.indexOf(name);
      await writeSpec(
        table,
        name,
        { ...(copy(keys.spec('group-0'), index) as Deployment), shard },
        undefined,
      );
      await put(keys.state(name), {
        ...copy(keys.state('group-0'), index),
        custody: { shard, clockOffset: 0 },
      });
      const version = (await table.read(keys.spec(name)))?.writeId;
      for (const zone of ZONES) {
        const inspection = { ...copy(keys.readinessCheck(zone, 'group-0')), version, at: Date.now() };
        await put(keys.readinessCheck(watcherOfShard(zone, shard), name), inspection);
      }
    }
    // Dated ahead, so that they pass for live until the last command has run.
    for (const zone of ZONES) {
      const session = {
        ...copy({ partition: sessionsOf(0), sort: zone }),
        wallTime: Date.now() + 30 * MINUTE,
      };
      await put({ partition: sessionsOf(shard), sort: watcherOfShard(zone, shard) }, session);
    }
  }
}
