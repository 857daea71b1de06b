import { Command } from 'commander';
import { sleep, systemClock } from '../../lib/base/time.ts';
import { probeSchema, type ProbeSpec, weightOf } from '../../lib/kinds/probes/index.ts';
import { networkProber } from '../../lib/kinds/probes/runners.ts';
import { LOOPBACK } from '../../lib/local/os/loopback.ts';
import { count } from '../../test/support/arguments.ts';
import { median } from '../figures.ts';
import { machineInWords } from '../machine.ts';
import { PASSWORD, type Servers, withServers } from './servers.ts';

const LIMITS = { connectMs: 5000, answerMs: 5000 };
const ROUNDS = 5;

const { probes } = new Command('npm run bench:probes --')
  .description('Measures the CPU time of each kind of probe. Needs root, PostgreSQL, Redis and MariaDB.')
  .option('--probes <count>', `the probes of each kind in each of ${ROUNDS} rounds`, count, 200)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts<{ probes: number }>();

const prober = networkProber({ read: () => Promise.resolve(PASSWORD) });

function cases({ ports, tls }: Servers): Record<string, object> {
  const password = { parameter: '/password' };
  const login = { user: 'guarded', password };
  const headers = { Authorization: password };
  const redis = { port: ports.redis, info: { role: 'master' } };
  const postgres = { port: ports.postgres, query: 'SELECT true' };
  const mysql = { port: ports.mysql, query: 'SELECT 1' };
  return {
    tcp: { tcp: { port: ports.http } },
    http: { http: { port: ports.http } },
    'http, secret': { http: { port: ports.http, headers } },
    'http, body': { http: { port: ports.http, bodyContains: 'up' } },
    https: { https: { port: ports.https, ...tls } },
    'https, secret': { https: { port: ports.https, ...tls, headers } },
    'redis, no INFO': { redis: { port: ports.redis } },
    redis: { redis },
    'redis, password': { redis: { ...redis, ...login } },
    'redis, TLS': { redis: { ...redis, port: ports.redisTls, tls } },
    'redis, both': { redis: { ...redis, port: ports.redisTls, tls, ...login } },
    'postgres, no query': { postgres: { port: ports.postgres } },
    postgres: { postgres },
    'postgres, password': { postgres: { ...postgres, ...login } },
    'postgres, TLS': { postgres: { ...postgres, tls } },
    'postgres, both': { postgres: { ...postgres, tls, ...login } },
    mysql: { mysql },
    'mysql, password': { mysql: { ...mysql, ...login } },
    'mysql, TLS': { mysql: { ...mysql, tls } },
    'mysql, both': { mysql: { ...mysql, tls, ...login } },
  };
}

async function untilPassing(probe: ProbeSpec): Promise<void> {
  for (let tries = 1; ; tries++) {
    const reading = await prober.probe(LOOPBACK, probe, LIMITS);
    if (reading.kind === 'yes') return;
    if (tries === 200) throw new Error(`A probe does not pass: ${JSON.stringify(reading)}`);
    await sleep(systemClock, 100);
  }
}

async function cpuMsOf(probe: ProbeSpec): Promise<number> {
  const before = process.cpuUsage();
  for (let done = 0; done < probes; done++) await untilPassing(probe);
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / probes;
}

await withServers(async (servers) => {
  const rows = Object.entries(cases(servers)).map(([name, written]) => ({
    name,
    probe: probeSchema.parse(written),
    samples: [] as number[],
  }));
  for (const { probe } of rows) await untilPassing(probe);
  for (let round = 0; round < ROUNDS; round++)
    for (const { probe, samples } of rows) samples.push(await cpuMsOf(probe));
  console.log(machineInWords());
  for (const { name, probe, samples } of rows)
    console.log(`${name.padEnd(20)}${median(samples).toFixed(2)} ms, weighed as ${weightOf(probe)}`);
});
