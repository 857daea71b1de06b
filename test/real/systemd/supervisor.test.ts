import { expect, test } from 'vitest';
import { bootedContainer, guardOn } from './support.ts';

/** It keeps its role on disk, as PostgreSQL and Redis do, and notes each start and the role that it started in. */
const SERVER = `#!/bin/sh
cat /var/role >>/var/starts
exec socat TCP-LISTEN:80,fork,reuseaddr /dev/null`;

const COMMANDS = {
  promote: 'echo active >/var/role',
  demote: 'pgrep -x socat && echo standby >/var/role',
  kill: 'pkill -KILL -x socat',
};
const LISTENING = 'until ss -Hltn sport = :80 | grep -q .; do sleep 0.05; done';

async function activeUnderSystemd(commands = {}, ...settings) {
  const container = await bootedContainer();
  await container.install({
    '/usr/local/bin/server': SERVER,
    '/var/role': 'standby',
    'server.service': `[Service]\nExecStart=server\nRestart=always\nRestartSec=1d\n${settings.join('\n')}
      [Install]\nWantedBy=multi-user.target`,
  });
  await container.sh(`systemctl enable --now server; ${LISTENING}`);
  const guard = guardOn(container, { commands: { ...COMMANDS, ...commands } });
  const findings = await guard.findings();
  expect(await guard.outcome('promote')).toBe('done');
  const sh = (command) => container.sh(command);
  return {
    ...guard,
    container,
    sh,
    findings,
    crash: () =>
      sh(
        'pkill -KILL -x socat; until systemctl show -p SubState server | grep -q auto-restart; do sleep 0.02; done',
      ),
    /** With no job queued, an inactive unit stays so. */
    state: () => sh('systemctl show -p ActiveState,Job --value server | xargs'),
    starts: async () => (await sh('cat /var/starts')).split('\n'),
  };
}

const STOPPED = /^(inactive|failed)$/;

test('a service that has crashed is not restarted after its fence, and doctor has said how to bring it back', async () => {
  const node = await activeUnderSystemd();
  expect(node.findings).toMatchObject([
    { severity: 'warning', remedy: expect.stringContaining('systemctl restart server.service') },
  ]);
  await node.crash();
  expect(await node.order('fence')).toMatchObject({
    outcome: 'nothing-to-kill',
    notes: ['held server.service'],
  });
  expect(await node.state()).toMatch(STOPPED);
  expect((await node.send('inspect')).notes).toEqual(['held server.service']);
});

test('nor if its demote command succeeds on a service that is not there', async () => {
  const node = await activeUnderSystemd({ demote: 'true', kill: undefined });
  await node.crash();
  expect(await node.outcome('fence')).toBe('done');
  expect(await node.state()).toMatch(STOPPED);
});

test('nor when the kill command ends it', async () => {
  const node = await activeUnderSystemd({ demote: 'false' });
  expect(await node.outcome('fence')).toBe('killed');
  expect([await node.state(), await node.starts()]).toEqual([expect.stringMatching(STOPPED), ['standby']]);
});

test.each(['restart', 'rejoin'])(
  'its %s command makes it a standby, and then it runs again',
  async (name) => {
    const node = await activeUnderSystemd({ [name]: 'echo standby >/var/role' });
    await node.crash();
    expect(await node.outcome('fence')).toBe('nothing-to-kill');
    const action = name === 'restart' ? 'restart-standby' : name;
    expect(await node.send(action, { activeIp: '10.0.0.2' })).toMatchObject({ outcome: 'done' });
    await node.sh(LISTENING);
    expect(await node.starts()).toEqual(['standby', 'standby']);
  },
);

test('one that starts late after a boot has not stepped down until it has started, and a fence cancels its start', async () => {
  const wait = 'ExecStartPre=sh -c "while [ -e /var/late ]; do sleep 0.1; done"';
  const node = await activeUnderSystemd({ demote: 'true' }, wait);
  await node.sh('touch /var/late');
  await node.container.powerOff();
  await node.container.boot({ isAwaited: false });
  await node.sh('until systemctl is-active server | grep -q activating; do sleep 0.05; done 2>/dev/null');
  await node.send('inspect', { timeoutMs: 1000 });
  expect(await node.outcome('demote', { timeoutMs: 2000 })).toContain('server.service is still starting');
  expect(await node.outcome('fence')).toBe('done');
  expect([await node.state(), await node.starts()]).toEqual([expect.stringMatching(STOPPED), ['standby']]);
});

test('a rejoin that fails under set -e starts nothing', async () => {
  const node = await activeUnderSystemd({ rejoin: 'set -e\nfalse\ntrue' });
  await node.crash();
  await node.outcome('fence');
  expect(await node.send('rejoin', { activeIp: '10.0.0.2' })).toMatchObject({ outcome: 'failed' });
  expect(await node.state()).toMatch(STOPPED);
});

test('a service that is slow to die is reported as spared, and held by the next kill', async () => {
  const node = await activeUnderSystemd({ kill: 'true' });
  expect(await node.order('kill')).toMatchObject({ outcome: 'killed', notes: ['spared server.service'] });
  await node.crash();
  expect(await node.order('kill')).toMatchObject({ notes: ['held server.service'] });
  expect(await node.state()).toMatch(STOPPED);
});

test('a socket cannot start a fenced service again', async () => {
  const node = await activeUnderSystemd({ demote: 'true' });
  await node.container.install({ 'server.socket': '[Socket]\nListenStream=80' });
  await node.sh('systemctl stop server; systemctl start server.socket');
  await node.send('inspect');
  expect(await node.outcome('fence')).toBe('done');
  expect(await node.sh('ss -Hltn')).toBe('');
});

test('a unit that runs on with a port closed is not taken to be starting', async () => {
  const container = await bootedContainer();
  await container.install({
    '/usr/local/bin/server': `use IO::Socket::INET;
      my $port = IO::Socket::INET->new(LocalPort => 80, Listen => 5);
      $SIG{USR1} = sub { close $port };
      sleep while 1;`,
    'server.service': '[Service]\nExecStart=sh -c "perl /usr/local/bin/server; :"\nRestart=always',
  });
  await container.sh(`systemctl start server; ${LISTENING}`);
  const guard = guardOn(container, { commands: { ...COMMANDS, demote: 'true' } });
  expect(await guard.findings()).toHaveLength(1);
  await container.sh('pkill -USR1 -x perl; while ss -Hltn | grep -q .; do sleep 0.05; done');
  expect([await guard.outcome('demote'), await guard.outcome('fence')]).toEqual(['done', 'done']);
  expect(await container.sh('systemctl is-active server')).toBe('active');
});

test.each(['demote', 'fence'])('a %s holds a unit whose shell has outlived a crash', async (action) => {
  const container = await bootedContainer();
  await container.install({
    'server.service':
      '[Service]\nExecStart=sh -c "socat TCP-LISTEN:80,fork /dev/null; sleep 60; :"\nRestart=always',
  });
  await container.sh(`systemctl start server; ${LISTENING}`);
  const guard = guardOn(container, { commands: { ...COMMANDS, demote: 'true' } });
  await guard.findings();
  await container.sh('pkill -KILL -x socat; while pgrep -x socat; do sleep 0.02; done');
  expect(await guard.order(action)).toMatchObject({ outcome: 'done', notes: ['held server.service'] });
});

test('a unit whose listener ends as it steps down is left running, however often it is demoted', async () => {
  const container = await bootedContainer();
  await container.install({
    'server.service':
      '[Service]\nExecStart=sh -c "socat TCP-LISTEN:80,fork /dev/null; sleep 60; :"\nRestart=always',
  });
  await container.sh(`systemctl start server; ${LISTENING}`);
  const demote = 'pkill -x socat; while pgrep -x socat; do sleep 0.02; done';
  const guard = guardOn(container, { commands: { ...COMMANDS, demote } });
  await guard.findings();
  for (const action of ['demote', 'demote', 'fence']) expect(await guard.outcome(action)).toBe('done');
  expect(await container.sh('systemctl is-active server')).toBe('active');
});

test('once it has been promoted again, the end of its listener is a crash, though no inspection has seen that one', async () => {
  const container = await bootedContainer();
  await container.install({
    'server.service':
      '[Service]\nExecStart=sh -c "socat TCP-LISTEN:80,fork /dev/null; sleep 60; :"\nRestart=always',
  });
  await container.sh(`systemctl start server; ${LISTENING}`);
  const end = 'pkill -x socat; while pgrep -x socat; do sleep 0.02; done';
  const promote = 'systemd-run socat TCP-LISTEN:80,fork,reuseaddr /dev/null';
  const guard = guardOn(container, { commands: { ...COMMANDS, promote, demote: end } });
  await guard.findings();
  expect([await guard.outcome('demote'), await guard.outcome('promote')]).toEqual(['done', 'done']);
  await container.sh(`${LISTENING}; ${end}`);
  expect(await guard.order('fence')).toMatchObject({ outcome: 'done', notes: ['held server.service'] });
});

test('a fence cancels a restart that is waiting for another unit to stop', async () => {
  const node = await activeUnderSystemd({ demote: 'pkill -x socat; :' });
  await node.container.install({
    'client.service':
      '[Unit]\nRequires=server.service\nAfter=server.service\n[Service]\nExecStart=sleep infinity\nExecStop=sleep 3',
  });
  await node.sh('systemctl start client; systemctl restart --no-block server');
  expect(await node.order('fence')).toMatchObject({ outcome: 'done', notes: ['held server.service'] });
  expect([await node.state(), await node.starts()]).toEqual([expect.stringMatching(STOPPED), ['standby']]);
});

test('a fence cancels a restart that is under way, though the old process still listens', async () => {
  const node = await activeUnderSystemd({ demote: 'pkill -x socat; :' }, 'ExecStop=sleep 60');
  await node.sh('systemctl restart --no-block server');
  expect(await node.order('fence')).toMatchObject({ outcome: 'done', notes: ['held server.service'] });
  expect([await node.state(), await node.starts()]).toEqual([expect.stringMatching(STOPPED), ['standby']]);
});

test('a unit whose shell outlives the kill of its service is held', async () => {
  const container = await bootedContainer();
  await container.install({
    'server.service':
      '[Service]\nExecStart=sh -c "socat TCP-LISTEN:80,fork /dev/null; sleep 60; :"\nRestart=always',
  });
  await container.sh(`systemctl start server; ${LISTENING}`);
  const guard = guardOn(container, { commands: { ...COMMANDS, demote: 'false' } });
  await guard.findings();
  expect(await guard.order('fence')).toMatchObject({ outcome: 'killed', notes: ['held server.service'] });
});

test('while systemd does not answer, a step-down is no proof, and nor is the kill, though it runs', async () => {
  const node = await activeUnderSystemd();
  await node.sh("printf '#!/bin/sh\\nexec sleep 60' | install /dev/stdin /usr/local/bin/systemctl");
  expect(await node.outcome('demote')).toContain('systemd does not answer');
  expect(await node.outcome('kill')).toContain('systemd does not answer');
  expect(await node.sh('pgrep -cx socat || :')).toBe('0');
});

test('a step-down leaves the unit running, and so does a kill of something else', async () => {
  const node = await activeUnderSystemd({ kill: 'true' });
  expect(await node.outcome('fence')).toBe('done');
  expect(await node.outcome('kill')).toBe('killed');
  expect([await node.state(), await node.starts()]).toEqual(['active', ['standby']]);
});

test("a unit that merely hosts the service, as Docker's does, is left alone", async () => {
  const container = await bootedContainer();
  await container.install({
    'host.service': `[Service]\nExecStart=sh -c "socat TCP-LISTEN:80,fork /dev/null & exec sleep infinity"\nRestart=always`,
  });
  await container.sh(`systemctl start host; ${LISTENING}`);
  const guard = guardOn(container, { commands: { ...COMMANDS, demote: 'false' } });
  expect(await guard.findings()).toEqual([]);
  expect(await guard.outcome('fence')).toBe('killed');
  expect(await container.sh('systemctl is-active host')).toBe('active');
});
