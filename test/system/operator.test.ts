import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startLedger, understudy } from '../support/end-to-end.ts';

test('an operator switches over, pauses and resumes, and a failed promotion is rolled back', async () => {
  const before = '[ ! -e "$UNDERSTUDY_SHARED_DIR/refuse-$UNDERSTUDY_NODE" ] || exit 1; ';
  const { cloud, until, untilSteady, untilWriting, audit } = await startLedger({ before });
  const cli = (...args) => understudy(cloud.env, ...args);
  const succeeds = async (...args) => {
    const { code, stdout, stderr } = await cli(...args);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };

  await succeeds('switchover', 'ledger', '--to', 'b', '--yes');
  expect(JSON.parse(await succeeds('status', '--json')).groups.ledger).toMatchObject({
    active: 'b',
    nodes: { b: { role: 'active', health: 'healthy' } },
  });
  await untilWriting('b');
  await untilSteady('b');

  await succeeds('pause', 'ledger');
  await cloud.fault('ledger', 'b', 'crash');
  await until({ takeover: null, nodes: { a: { role: 'standby' }, b: { health: 'not-responding' } } });
  await succeeds('resume', 'ledger');
  await untilWriting('a');
  await cloud.fault('ledger', 'b', 'heal');
  await untilSteady('a');

  writeFileSync(join(cloud.sharedDirectory, 'refuse-b'), '');
  expect(await cli('switchover', 'ledger', '--yes')).toMatchObject({ code: 1 });
  await until({ active: 'a', takeover: null });
  await untilWriting('a');

  expect(await audit()).toBe('a b a a');
  expect(await succeeds('history', 'ledger')).toMatch(/promote exited with 1/);
});
