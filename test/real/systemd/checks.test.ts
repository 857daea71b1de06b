import { expect, test } from 'vitest';
import { rangesInWords, RESPONDER_PORT } from '../../../lib/guard/checks.ts';
import { quote } from '../../../lib/guard/shell.ts';
import { fileOf } from '../../../lib/kinds/probes/check/definition.ts';
import { eventually } from '../../support/local-cloud.ts';
import { bootedContainer, guardOn } from './support.ts';

const WATCHERS = { members: rangesInWords(['10.0.1.0/24', '127.0.8.0/22']) };
const ADDRESS_ONLY = { addresses: [{ elasticIp: 'eipalloc-00000001' }] };

/** What the responder says to these lines, from a watcher's address or another. */
async function say(container, lines, from = '127.0.11.200') {
  const client = `socat -t 30 - TCP:127.0.0.1:${RESPONDER_PORT},bind=${from}`;
  const said = await container.sh(`printf '%s\\n' ${lines.map(quote).join(' ')} | ${client} || :`);
  return said.replaceAll('understudy-check/1 ', '').split('\n').join(', ');
}

async function installed(container, service, settings) {
  const node = guardOn(container, service, { ...(service ? {} : ADDRESS_ONLY), ...settings });
  expect(await node.send('inspect', WATCHERS)).not.toHaveProperty('notes');
  const request = (name = 'health') => `${node.group} ${fileOf(node.spec[name].check)}`;
  const ask = async (name = 'health') => (await say(container, [request(name)])).replace('begun, ', '');
  return { ...node, request, ask };
}

test('the responder answers fixed checks to the watchers, quietly, and again after a boot', async () => {
  const container = await bootedContainer();
  const web = await installed(container, undefined, {
    health: { command: 'echo secret; pgrep -f no-such-daemon' },
  });
  const db = await installed(
    container,
    { commands: { promote: 'true', demote: 'true' } },
    {
      health: { command: 'sleep 4321' },
      role: { command: 'test "$(id -u) $UNDERSTUDY_NODE" = "0 a"' },
      ready: { command: 'no-such-program' },
      position: { command: 'cat /run/position' },
      failAfter: { hung: '500ms' },
    },
  );
  expect([await web.ask(), await db.ask('role'), await db.ask('ready')]).toEqual([
    'no',
    'yes',
    expect.stringMatching(/^error the command exited with 127/),
  ]);
  for (const [output, verdict] of [
    [' 42\n', 'yes 42'],
    ['42\nsecret', 'no-number'],
    ['', 'no-number'],
  ]) {
    await container.sh(`printf %s ${quote(output)} >/run/position`);
    expect(await db.ask('position')).toBe(verdict);
  }
  expect(await db.ask()).toBe('late');
  await eventually(async () => expect(await container.sh("pgrep -xf 'sleep 4321' || :")).toBe(''));

  for (const line of [
    'id',
    `${db.group} watchers`,
    `${db.group} ../responder.sh`,
    `${web.request()}; id`,
    '',
  ])
    expect(await say(container, [line])).toBe('unknown');
  expect(await say(container, [], '127.0.12.1')).not.toMatch(/unknown/);
  expect(await say(container, [web.request()], '127.0.12.1')).not.toMatch(/begun/);

  // Each pgrep would find the others. Then come more connections at once than systemd usually allows.
  const many = Array.from({ length: 50 }, () => web.request());
  const said = await Promise.all([1, 2, 3].map(() => say(container, many)));
  expect(new Set(said.join(', ').split(', '))).toEqual(new Set(['begun', 'no']));
  await container.sh(
    `bash -c 'for n in $(seq 300); do : </dev/tcp/127.0.0.1/${RESPONDER_PORT}; done; journalctl --sync'`,
  );
  await eventually(async () => expect(await web.ask()).toBe('no'));
  expect(await container.sh("journalctl | grep -c 'for one watcher\\|responder@' || :")).toBe('0');
  expect(await container.sh('systemctl --failed --no-legend | grep understudy || :')).toBe('');

  await container.sh('sync');
  await container.powerOff();
  await container.boot();
  expect([await web.ask(), await db.ask('role')]).toEqual(['no', 'yes']);

  await container.sh('systemctl disable --now understudy-responder.socket');
  // Its first start fails, as when another watcher's inspection is restarting it too.
  await container.sh(`mkdir /etc/systemd/system/understudy-responder.socket.d && touch /run/once
    printf '[Socket]\\nExecStartPre=/bin/sh -c "! rm /run/once"\\n' >/etc/systemd/system/understudy-responder.socket.d/once.conf`);
  expect(await web.send('inspect', WATCHERS)).not.toHaveProperty('notes');
  expect([await web.ask(), await container.sh('ls /run/once 2>/dev/null || :')]).toEqual(['no', '']);

  await container.sh('systemctl stop understudy-responder.socket');
  await container.sh(`systemd-run socat TCP-LISTEN:${RESPONDER_PORT},reuseaddr,fork STDOUT
    until ss -ltn | grep -q :${RESPONDER_PORT}; do sleep 0.05; done`);
  expect((await web.send('inspect', WATCHERS)).notes).toEqual(['no-responder']);
});

test("a cold service's failing check means that it is stopped only where the node can tell", async () => {
  const container = await bootedContainer();
  await container.install({ 'worker.service': '[Service]\nExecStart=/bin/sleep 777' });
  const health = { command: 'systemctl is-active worker && ! test -e /run/sick' };
  const units = await installed(container, { systemd: ['worker'] }, { health });
  const commands = { promote: 'systemctl start worker', demote: 'systemctl stop worker' };
  const scripted = await installed(container, { commands }, { health, role: undefined });
  const both = async () => [await units.ask(), await scripted.ask()];
  expect(await both()).toEqual(['refused', 'refused']);

  await container.sh('systemctl start worker');
  expect(await both()).toEqual(['yes', 'yes']);
  await container.sh('touch /run/sick');
  expect(await both()).toEqual(['no', 'no']);
  await container.sh('systemctl stop worker');
  expect(await both()).toEqual(['refused', 'no']);

  expect(await scripted.outcome('demote')).toBe('done');
  expect(await both()).toEqual(['refused', 'refused']);
  expect(await scripted.outcome('promote')).toBe('done');
  expect(await both()).toEqual(['no', 'no']);
  expect(await units.outcome('fence')).toBe('done');
});
