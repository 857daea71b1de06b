import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { keepWriting, readNumbers } from '../support/databases/writer.ts';
import { understudy } from '../support/end-to-end.ts';
import { eventually, temporaryDirectory } from '../support/local-cloud.ts';

const NOBODY = 65_534;

/** Runs the built command as an account without rights, from a copy that such an account can read. */
async function startExample(name) {
  const home = temporaryDirectory();
  chmodSync(home, 0o755);
  for (const path of ['dist', 'examples', 'package.json'])
    cpSync(path, join(home, path), { recursive: true });
  cpSync(process.execPath, join(home, 'node'));
  execFileSync('mkdir', [join(home, 'node_modules')]);
  const script = `mount --bind "$0" node_modules && exec setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups \
    ./node dist/bin/understudy.js local --json --config examples/${name}/understudy.yaml`;
  const cloud = spawn('unshare', ['--mount', 'sh', '-c', script, join(process.cwd(), 'node_modules')], {
    cwd: home,
    env: { ...process.env, PATH: '/usr/bin:/bin', HOME: home },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(cloud, 'exit');
  onTestFinished(async () => {
    cloud.kill();
    await exited;
  });
  const [line] = await Promise.race([once(createInterface(cloud.stdout), 'line'), exited]);
  return JSON.parse(line);
}

test.each([
  ['postgres', 'db', 'partition'],
  ['redis', 'cache', 'crash'],
])(
  'the %s example runs as it is without root, and its %s outlives a %s',
  async (database, group, fault) => {
    const { env, addresses } = await startExample(database);
    const [host, port] = addresses[group].split(':');
    const endpoint = { host, port: Number(port) };
    const status = async () => JSON.parse((await understudy(env, 'status', '--json')).stdout).groups[group];
    const receipts = [];
    const ending = new AbortController();
    onTestFinished(() => ending.abort());
    void keepWriting({ database, endpoints: [endpoint] }, (receipt) => receipts.push(receipt), ending.signal);
    await eventually(() => expect(receipts.length).toBeGreaterThan(50));
    const [first] = receipts;

    expect(await understudy(env, 'local', 'fault', group, 'a', fault)).toMatchObject({ code: 0 });
    await eventually(() => expect(receipts.at(-1).node).not.toBe(first.node), 60_000);
    expect(await readNumbers(database, endpoint)).toContain(first.number);
    await understudy(env, 'local', 'fault', group, 'a', 'heal');
    await eventually(
      async () => expect((await status()).nodes.a).toMatchObject({ role: 'standby', health: 'healthy' }),
      60_000,
    );
  },
  240_000,
);
