import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { startTable } from '../support/dynamo.ts';

let dynamo, root;
let groups = 0;
const isRoot = process.getuid() === 0;
const CLI = 'dist/bin/understudy.js';
const NOBODY = ['/usr/bin/setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];
/** Root gives up its privileges, unless the checkout is where only root can read it. */
const UNPRIVILEGED =
  spawnSync(NOBODY[0], [...NOBODY.slice(1), process.execPath, CLI, '--version']).status === 0 ? NOBODY : [];
const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 20 });
const run = (file, ...args) => execFileSync(file, args, { encoding: 'utf8' }).trim();
const stat = (pid, name) => run('ps', '-o', `${name}=`, '-p', String(pid));

beforeAll(async () => {
  dynamo = await startTable();
  root = mkdtempSync(join(tmpdir(), 'elect-'));
  chmodSync(root, 0o755);
});
afterAll(() => {
  dynamo.close();
  rmSync(root, { recursive: true });
});

/** Ways to leave the process group, lose the parent or mislead a search. */
const ESCAPES = `
timeout 120 sleep 120 &
setsid sleep 120 &
(env -i setsid sh -c '(trap "" TERM; sleep 120 &)' </dev/null >/dev/null 2>&1 &)
setsid sh -c 'kill -STOP $$' &
until [ "$(ps -o state= -p $!)" = T ]; do sleep 0.05; done
setsid sh -c 'trap "" TERM; for _ in $(seq 2000); do (setsid sleep 1 &); sleep 0.05; done' &
cp "$(command -v sleep)" "$DIR/a) Z 1 1 1" && (setsid "$DIR/a) Z 1 1 1" 120 &)
`;
/** It never keeps a pid, or a session, for longer than a millisecond or so. */
const HOPPER = `(perl -MPOSIX -e '$SIG{TERM} = "IGNORE"; $end = time + 60;
  while (time < $end) { exit if fork; setsid; select undef, undef, undef, 0.001 }' &)`;
/** As `su` may, it changes the limit that marks the job. */
const UNMARKED = `(env -i setsid prlimit --locks=unlimited: sleep 120 &)`;

/** Every process of the job inherits a lock on one file, so that is free only when the last of them has ended. */
async function leading(script, { env = {}, options = ['--grace', '300ms'], wrapper = UNPRIVILEGED } = {}) {
  const group = `g${groups++}`;
  const DIR = join(root, group);
  mkdirSync(DIR);
  chmodSync(DIR, 0o777);
  await dynamo.found(group);
  const elect = (...args) => {
    const variables = { DIR, FULL_PATH: '/usr/bin:/bin', ...env };
    const started = dynamo.run([CLI, 'elect', group, ...args], variables, undefined, wrapper);
    onTestFinished(() => void started.child.kill('SIGKILL'));
    return started;
  };
  const job = `PATH=$FULL_PATH; exec 9>"$DIR/lock"; flock 9\n${script}
    echo "began $PPID"; until [ -e "$DIR/end" ]; do sleep 0.05; done; exit 7`;
  const leader = elect(...options, '--', '/bin/sh', '-c', job);
  const began = () => leader.lines.find((line) => line.startsWith('began'));
  await until(() => expect(began()).toBeDefined());
  const keeper = Number(began().split(' ')[1]);
  const check = `PATH=$FULL_PATH; flock -n "$DIR/lock" echo alone || echo overlaps`;
  return {
    leader,
    keeper,
    reaper: Number(stat(keeper, 'ppid')),
    finish: () => writeFileSync(join(DIR, 'end'), ''),
    ended: () => until(() => run('flock', '-n', join(DIR, 'lock'), 'true')),
    async standby() {
      const standby = elect('--', '/bin/sh', '-c', check);
      await until(() => expect(standby.notes).toContain('is a standby'));
      return { verdict: () => standby.exit.then(() => standby.lines.join()) };
    },
  };
}

/** A PATH with these programs alone. */
function pathWith(...programs) {
  const PATH = mkdtempSync(join(root, 'bin-'));
  chmodSync(PATH, 0o755);
  for (const program of programs) symlinkSync(`/usr/bin/${program}`, join(PATH, program));
  return { PATH };
}

const ENDINGS = {
  'the program exits': async ({ finish, leader }) => {
    finish();
    expect(await leader.exit).toBe(7);
  },
  'elect gets SIGTERM': async ({ leader }) => {
    leader.child.kill('SIGTERM');
    expect(await leader.exit).toBe(0);
  },
  'elect is killed': ({ leader }) => leader.child.kill('SIGKILL'),
  'elect is frozen': ({ leader }) => leader.child.kill('SIGSTOP'),
  'the keeper is killed': async ({ leader, keeper }) => {
    process.kill(keeper, 'SIGKILL');
    expect(await leader.exit).toBe(1);
  },
  'elect and the keeper are killed': ({ leader, keeper }) => {
    process.kill(keeper, 'SIGSTOP');
    leader.child.kill('SIGKILL');
    process.kill(keeper, 'SIGKILL');
  },
};

describe.runIf(process.platform === 'linux')('on Linux', () => {
  test.each(Object.keys(ENDINGS))('no descendant meets the successor when %s', async (ending) => {
    const job = await leading(`${ESCAPES}\n${UNMARKED}\n${HOPPER}`);
    const { verdict } = await job.standby();
    await ENDINGS[ending](job);
    expect(await verdict()).toBe('alone');
  });

  test('every descendant ends while the table is out of reach', async () => {
    const { ended } = await leading(`${ESCAPES}\n${UNMARKED}`);
    onTestFinished(dynamo.outage());
    await ended();
  });

  test.each(['the program exits', 'elect and the keeper are killed'])(
    'with neither Perl nor Python, the mark finds them when %s',
    async (ending) => {
      const job = await leading(`${ESCAPES}\n${HOPPER}`, { env: pathWith() });
      await ENDINGS[ending](job);
      await job.ended();
    },
  );

  test('Python does in place of Perl', async () => {
    const job = await leading(UNMARKED, { env: pathWith('python3') });
    job.finish();
    await job.ended();
  });

  test('no descendant meets the successor when the reaper is killed', async () => {
    const job = await leading(ESCAPES);
    const { verdict } = await job.standby();
    process.kill(job.reaper, 'SIGKILL');
    expect([await job.leader.exit, await verdict()]).toEqual([1, 'alone']);
  });

  test('a stopped descendant in another session has the grace, and the lock is kept meanwhile', async () => {
    const tidy = `setsid sh -c 'trap "sleep 1; echo tidied; exit" TERM; kill -STOP $$; sleep 120' &
      until [ "$(ps -o state= -p $!)" = T ]; do sleep 0.05; done`;
    const job = await leading(tidy, { options: ['--grace', '10m'] });
    const { verdict } = await job.standby();
    await ENDINGS['elect gets SIGTERM'](job);
    expect([job.leader.lines.at(-1), await verdict()]).toEqual(['tidied', 'alone']);
  });

  test.runIf(isRoot)('the lock is kept for as long as a descendant may not be signalled', async () => {
    const script = `setsid ${NOBODY.join(' ')} sleep 120 & echo $!
      until [ "$(ps -o comm= -p $!)" = sleep ]; do sleep 0.05; done`;
    const job = await leading(script, { wrapper: ['setpriv', '--bounding-set=-kill'] });
    const { verdict } = await job.standby();
    const [pid] = job.leader.lines;
    job.finish();
    await until(() => expect(job.leader.notes).toContain(`Waiting for the program's process ${pid}`));
    process.kill(Number(pid), 'SIGKILL');
    expect([await job.leader.exit, await verdict()]).toEqual([7, 'alone']);
  });

  test('orphans that end are collected while the program runs', async () => {
    const { reaper, keeper } = await leading('for _ in 1 2 3; do (sleep 0.1 &); done');
    await until(() => expect(run('pgrep', '-P', String(reaper))).toBe(String(keeper)));
  });

  test("neither another group's job nor a stranger with the job's environment is signalled", async () => {
    const [job, other] = await Promise.all([
      leading(`${ESCAPES}\necho $$`, { wrapper: [] }),
      leading('(setsid sleep 120 & echo $!)', { wrapper: [] }),
    ]);
    const variables = readFileSync(`/proc/${job.leader.lines[0]}/environ`, 'utf8').split('\0');
    const env = Object.fromEntries(variables.filter(Boolean).map((one) => one.split(/=(.*)/s, 2)));
    const stranger = spawn('sleep', ['120'], { env, detached: true, stdio: 'ignore' });
    onTestFinished(() => void stranger.kill('SIGKILL'));
    await ENDINGS['elect gets SIGTERM'](job);
    await job.ended();
    expect([stranger.pid, other.leader.lines[0]].map((pid) => stat(pid, 'state'))).toEqual(['S', 'S']);
  });

  test("the program gets elect's environment, and nothing of its helpers'", async () => {
    await dynamo.found('environment');
    const env = { MARK: 'mine', 'odd.name': '1', LC_ALL: 'xx_XX.UTF-8' };
    const elect = dynamo.run([CLI, 'elect', 'environment', '--', 'env'], env);
    await elect.exit;
    expect(elect.lines).toEqual(expect.arrayContaining(['MARK=mine', 'odd.name=1']));
    expect(elect.lines.filter((line) => /^(PERL_BADLANG|KEEPER|NODE_CHANNEL)/.test(line))).toEqual([]);
    expect(elect.notes).not.toContain('perl');
  });

  test.each(['elect gets SIGTERM', 'elect and the keeper are killed'])(
    'on another system, the process group ends when %s',
    async (ending) => {
      const pretence = `Object.defineProperty(process,'platform',{value:'darwin'})`;
      const env = { NODE_OPTIONS: `--import=data:text/javascript,${pretence}` };
      const job = await leading('(trap "" TERM; sleep 120 &)', { env });
      await ENDINGS[ending](job);
      await job.ended();
    },
  );
});
