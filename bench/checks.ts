/** What a `command` probe costs under real systemd. It needs root, and runs itself as the watchers. */
import { execFile } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { SECOND } from '../lib/base/time.ts';
import { rangesInWords } from '../lib/guard/checks.ts';
import { guardParameters } from '../lib/guard/protocol.ts';
import type { ProbeSpec } from '../lib/kinds/probes/index.ts';
import { networkProber } from '../lib/kinds/probes/runners.ts';
import { LOOPBACK } from '../lib/local/os/loopback.ts';
import { guardDocument } from '../lib/spec/document.ts';
import { groupSchema } from '../lib/spec/rules.ts';
import { Container } from '../test/real/systemd/container.ts';
import { Namespace } from '../test/support/network/namespace.ts';
import { median } from './figures.ts';
import { machineInWords } from './machine.ts';

const SECONDS = 20;
const WATCHERS = 2;
const ADDRESS_ONLY = { addresses: [{ elasticIp: 'eipalloc-00000001' }] };

const ROWS = [
  { title: 'true', command: 'true', group: ADDRESS_ONLY },
  { title: 'pgrep', command: 'pgrep sleep', group: ADDRESS_ONLY },
  { title: 'systemctl is-active', command: 'systemctl is-active dbus', group: ADDRESS_ONLY },
  {
    title: 'pgrep, on a cold standby',
    command: 'pgrep idle',
    group: { service: { systemd: ['idle'] } },
    everyMs: SECOND,
  },
  { title: 'pgrep, were no connection kept', command: 'pgrep sleep', group: ADDRESS_ONLY, hangsUp: true },
];

async function watch({ probe, everyMs, hangsUp }: { probe: ProbeSpec; everyMs: number; hangsUp?: boolean }) {
  const prober = networkProber();
  const times: number[] = [];
  async function ask() {
    const startedAt = performance.now();
    const reading = await prober.probe(LOOPBACK, probe, { connectMs: 300, answerMs: 5 * SECOND });
    if (reading.kind !== 'yes' && reading.kind !== 'refused') throw new Error(JSON.stringify(reading));
    times.push(performance.now() - startedAt);
  }
  for (let round = 0; round < (SECONDS * SECOND) / everyMs; round++) {
    await Promise.all([delay(everyMs), ...Array.from({ length: WATCHERS }, ask)]);
    if (hangsUp) await prober.hangUp();
  }
  await prober.hangUp();
  const high = times.toSorted((one, other) => one - other)[Math.floor(0.95 * times.length)];
  console.log(`median ${median(times).toFixed(1)} ms, 95th percentile ${high?.toFixed(1)} ms`);
}

/** Of all the machine's processes, with the children that they have waited for. A tick is 10 ms. */
async function cpuMs(container: Container): Promise<number> {
  const sum = `awk '{ sub(/.*\\) /, ""); ticks += $12 + $13 + $14 + $15 } END { print ticks }'`;
  return 10 * Number(await container.sh(`sleep 0.5; cat /proc/[0-9]*/stat | ${sum}`));
}

async function install(container: Container, { command, group }: (typeof ROWS)[number]): Promise<ProbeSpec> {
  const nodes = { a: { instanceId: 'i-0000000a' }, b: { instanceId: 'i-0000000b' } };
  const spec = groupSchema.parse({ nodes, health: { command }, ...group });
  const names = {
    document: '',
    instanceId: '',
    group: 'bench',
    node: 'a',
    members: rangesInWords([LOOPBACK]),
  };
  const given = guardParameters(
    { ...names, action: 'inspect', epoch: 0, timeoutMs: 30 * SECOND },
    Date.now(),
  );
  const script = guardDocument(spec).mainSteps[0].inputs.runCommand.join('\n');
  await container.runDocument(script.replace(/\{\{ (\w+) \}\}/g, (_, name: string) => String(given[name])));
  return { check: spec.health.check && { ...spec.health.check, group: 'bench' } };
}

async function measure(): Promise<void> {
  const [network, container] = [await Namespace.create(), new Container()];
  try {
    await container.boot({ network: network.path });
    await container.install({ 'idle.service': '[Service]\nExecStart=/bin/sleep infinity' });
    for (const row of ROWS) {
      const order = JSON.stringify({ everyMs: 200, ...row, probe: await install(container, row) });
      const [enter, ...words] = [
        ...network.enter,
        process.execPath,
        ...process.execArgv,
        ...process.argv.slice(1),
        order,
      ];
      const before = await cpuMs(container);
      const { stdout } = await promisify(execFile)(enter, words);
      const usedMs = ((await cpuMs(container)) - before) / SECONDS;
      console.log(`${row.title}: ${stdout.trim()}, ${usedMs.toFixed(0)} ms of the node's CPU a second`);
    }
    console.log(machineInWords());
  } finally {
    await container.remove();
    await network.close();
  }
}

const [, , order] = process.argv;
await (order ? watch(JSON.parse(order) as Parameters<typeof watch>[0]) : measure());
