import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { embeddedStatuses } from '../../lib/elector/status.ts';
import { startTable } from '../support/dynamo.ts';

let dynamo;
beforeAll(async () => void (dynamo = await startTable()));
afterAll(() => dynamo.close());

const CLI = 'dist/bin/understudy.js';
const until = (check) => vi.waitFor(check, { timeout: 30_000, interval: 50 });
const once = (group, key, script) =>
  dynamo.run([CLI, 'elect', group, '--once', key, '--', 'sh', '-c', script]);
const endOf = async (run) => ({ code: await run.exit, out: run.lines.join('\n'), notes: run.notes });
const statusOf = async (group) => (await embeddedStatuses(dynamo.site(group).table, group))[group];
const SKIPPED = { code: 0, out: '', notes: '' };

async function running(group, key, script = 'echo $$; exec sleep 120') {
  await dynamo.found(group);
  const run = once(group, key, script);
  await until(() => expect(run.lines).not.toEqual([]));
  return run;
}

test('one host runs the job and passes on its failure, and the others skip in silence', async () => {
  const key = `it's "100%" $HOME é`;
  const host = () => endOf(once('race', key, 'echo "$UNDERSTUDY_KEY"; exit 7'));
  const ends = await Promise.all([host(), host(), host()]);
  expect(ends.sort((one, other) => one.code - other.code)).toEqual([
    SKIPPED,
    SKIPPED,
    { code: 7, out: key, notes: '' },
  ]);
  expect(await host()).toEqual(SKIPPED);
  expect(await statusOf('race')).toMatchObject({
    alarms: [],
    reason: expect.stringContaining('failed with exit code 7'),
    once: { last: { key, result: 'failed', exitCode: 7 } },
  });
});

test('during a run a late host skips, the next key waits, and SIGTERM gives a waiting key back', async () => {
  const first = await running('slow', 'one');
  expect(await endOf(once('slow', 'one', 'echo again'))).toEqual(SKIPPED);
  async function waiting() {
    const run = once('slow', 'two', `kill -0 ${first.lines[0]} 2>/dev/null || echo alone`);
    await until(async () =>
      expect((await statusOf('slow')).reason).toContain('has claimed the run for "two"'),
    );
    return run;
  }
  const impatient = await waiting();
  impatient.child.kill('SIGTERM');
  expect(await endOf(impatient)).toEqual({
    code: 1,
    out: '',
    notes: expect.stringContaining('A signal came before'),
  });
  const second = await waiting();
  first.child.kill('SIGTERM');
  expect([await first.exit, await endOf(second)]).toEqual([143, { code: 0, out: 'alone', notes: '' }]);
});

test('a run whose elect is killed is not repeated, and the next key runs', async () => {
  const run = await running('killed', 'one');
  run.child.kill('SIGKILL');
  await run.exit;
  const ends = await Promise.all(['one', 'two'].map((key) => endOf(once('killed', key, 'echo ran'))));
  expect(ends).toEqual([SKIPPED, { code: 0, out: 'ran', notes: '' }]);
});

test('a run that loses its lease is killed, reported and not restarted', async () => {
  const run = await running('cut-off', 'one');
  const restore = dynamo.outage();
  await until(() => expect(() => process.kill(Number(run.lines[0]), 0)).toThrow('ESRCH')).finally(restore);
  expect(await endOf(run)).toEqual({
    code: 1,
    out: expect.stringMatching(/^\d+$/),
    notes: 'error: The lease was lost, so the program was killed.\n',
  });
  expect(await statusOf('cut-off')).toMatchObject({ alarms: [], once: { last: { result: 'failed' } } });
});

test('a missing program and a missing table are named', async () => {
  await dynamo.found('missing');
  const elect = (...args) => endOf(dynamo.run([CLI, 'elect', 'missing', '--once', 'one', ...args]));
  expect(await Promise.all([elect('--', 'no-such-program'), elect('--table', 'nope', '--', 'true')])).toEqual(
    [
      { code: 1, out: '', notes: expect.stringContaining('Cannot run no-such-program') },
      { code: 1, out: '', notes: expect.stringContaining('There is no table nope') },
    ],
  );
});

test("the docs' crontab line gives the date as the key", async () => {
  await dynamo.found('backup');
  const [, line] = /^15 3 \* \* \* (.*)/m.exec(readFileSync('docs/elector.md', 'utf8'));
  // As cron reads it.
  const command = line.split(/(?<!\\)%/)[0].replaceAll('\\%', '%');
  const script = `understudy() { "$0" ${CLI} "$@"; }; ${command.replace(/\S+$/, 'printenv UNDERSTUDY_KEY')}`;
  expect(await endOf(dynamo.run([], {}, undefined, ['sh', '-c', script]))).toEqual({
    code: 0,
    out: expect.stringMatching(/^\d{4}-\d\d-\d\d$/),
    notes: '',
  });
});
