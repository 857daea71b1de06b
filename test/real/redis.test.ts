import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { other, understudy, watch } from '../support/end-to-end.ts';
import { eventually, pair } from '../support/local-cloud.ts';
import { program } from './ledger.ts';
import { deploy, testRig } from './support.ts';

const probe = (path) => ({ http: { port: 8080, path } });
const PEER = '$([ "$UNDERSTUDY_NODE" = a ] && echo "$HOST_b" || echo "$HOST_a")';

/** Nothing is saved, so the supervisor brings a killed server back at once, as an empty replica. */
const REDIS = {
  health: probe('/health'),
  role: probe('/primary'),
  ready: probe('/linked'),
  service: {
    commands: {
      promote: 'redis-cli -e -h "$HOST" REPLICAOF NO ONE',
      demote: `redis-cli -e -h "$HOST" REPLICAOF ${PEER} 6379`,
    },
  },
  local: {
    boot: `${program('redis-probes')} &
      while :; do
        redis-server --bind "$HOST" --protected-mode no --dir "$UNDERSTUDY_RUN_DIR" --save '' \\
          --repl-diskless-load swapdb --repl-diskless-sync-delay 0 --replicaof ${PEER} 6379
        sleep 0.1
      done`,
  },
};

const VARIANTS = [
  ['without a position', {}],
  ['with a position', { position: probe('/offset') }],
];

async function startRedis(settings) {
  const rig = await testRig();
  const client = await rig.addHost();
  const cloud = await deploy(rig, { cache: pair(1, { ...REDIS, ...settings }) });
  const cache = watch(cloud, 'cache');
  const on = (node, command) => client.run(`redis-cli -e -h ${rig.node('cache', node).ip} ${command}`);
  await cache.untilSteady('a');

  // It prints each key with the answers to SET and to WAIT, which counts the replicas that have it.
  const writer = client.start(
    `n=0; while n=$((n + 1)); do
      echo key-$n $(printf 'SET key-%s x\\nWAIT 1 500\\n' $n | timeout 2 redis-cli -h ${rig.address('cache')})
      sleep 0.05
    done`,
  );
  const replicated = () => writer.stdout().match(/^key-\d+(?= OK 1$)/gm) ?? [];
  async function untilReplicating() {
    const before = replicated().length;
    await eventually(() => expect(replicated().length).toBeGreaterThan(before + 10), 60_000);
  }
  async function lost(node) {
    const promised = replicated();
    const kept = new Set((await on(node, "KEYS '*'")).split('\n'));
    return promised.filter((key) => !kept.has(key));
  }
  async function kill(node) {
    const [, pid] = /^process_id:(\d+)/m.exec(await on(node, 'INFO server'));
    process.kill(Number(pid), 'SIGKILL');
  }
  await untilReplicating();
  return { ...cache, rig, cloud, on, kill, lost, untilReplicating };
}

test.each(VARIANTS)('%s, a primary that comes back empty gives way to its replica', async (_, settings) => {
  const { status, until, untilSteady, untilReplicating, kill, lost } = await startRedis(settings);
  for (const primary of ['a', 'b', 'a']) {
    const { epoch } = await status();
    await kill(primary);
    const { active } = await until({
      epoch: expect.toSatisfy((now) => now > epoch),
      active: expect.any(String),
    });
    await untilReplicating();
    expect(await lost(active)).toEqual([]);
    await untilSteady(other(primary));
    expect(await lost(primary)).toEqual([]);
  }
});

test.each(VARIANTS)(
  '%s, an empty primary and a replica that was cut off wait for an operator',
  async (_, settings) => {
    const { rig, cloud, on, status, until, untilSteady, untilReplicating, kill, lost } =
      await startRedis(settings);
    const { epoch } = await status();
    const reconnect = await rig.cut(rig.node('cache', 'a'), rig.node('cache', 'b'));
    // Redis would take a minute to find the link dead.
    await on('b', 'CLIENT KILL TYPE master');
    await until({ nodes: { b: { obstacle: 'it is not known to be caught up' } } });

    await kill('a');
    const asking = {
      epoch,
      takeover: null,
      needs: [{ code: 'accept-loss' }],
      reason: expect.stringMatching(/has restarted.*--allow-not-ready/),
    };
    await until(asking);
    await reconnect();
    // Time in which to do the wrong thing.
    await delay(5000);
    await until({ ...asking, alarms: expect.arrayContaining(['no-active']) });
    expect(await on('a', 'ROLE')).toMatch(/^slave/);
    expect(await on('a', 'DBSIZE')).toBe('0\n');
    expect(await lost('b')).toEqual([]);

    const accept = ['failover', 'cache', '--to', 'b', '--allow-not-ready', '--yes'];
    expect(await understudy(cloud.env, ...accept)).toMatchObject({ code: 0 });
    await untilReplicating();
    await untilSteady('b');
    expect([...(await lost('a')), ...(await lost('b'))]).toEqual([]);
  },
);
