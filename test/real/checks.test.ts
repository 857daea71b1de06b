import { expect, test } from 'vitest';
import { watch } from '../support/end-to-end.ts';
import { eventually, GREETER, pair } from '../support/local-cloud.ts';
import { deploy, dial, testRig } from './support.ts';

test('a health command follows a crash, a lost host and a boot, over a real network', async () => {
  const rig = await testRig();
  const pid = '"$UNDERSTUDY_RUN_DIR/greeter.pid"';
  const cloud = await deploy(rig, {
    web: pair(1, {
      health: { command: `kill -0 "$(cat ${pid})"` },
      local: { boot: `echo $$ >${pid}; PORT=80 exec ${GREETER}` },
    }),
  });
  const { untilSteady, status } = watch(cloud, 'web');
  const client = await rig.addHost();
  await untilSteady('a');

  for (const [fault, from, health, to] of [
    ['crash', 'a', 'unhealthy', 'b'],
    ['host-loss', 'b', 'not-responding', 'a'],
    ['crash', 'a', 'unhealthy', 'b'],
  ]) {
    await cloud.fault('web', from, fault);
    await eventually(async () =>
      expect(await status()).toMatchObject({ active: to, nodes: { [from]: { health } } }),
    );
    expect(await dial(client, rig.address('web'))).toMatch(new RegExp(`^${to} `));
    await cloud.fault('web', from, 'heal');
    await untilSteady(to);
  }
});
