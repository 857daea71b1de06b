import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { eventually } from '../../support/local-cloud.ts';
import { Container } from './container.ts';
import { bootedContainer, guardOn } from './support.ts';

const container = new Container();
const sh = (command) => container.sh(command);

/** Each copy has the name of its shape among its arguments, by which the test finds it without asking systemd. */
const PROGRAMS = {
  '/usr/local/bin/work': '#!/bin/sh\nwhile :; do sleep 0.2; done',
  '/usr/local/bin/family': '#!/bin/sh\nsetsid work "$1" & work "$1" & exec work "$1"',
  '/usr/local/bin/stubborn': '#!/bin/sh\ntrap "" TERM\nwhile :; do work "$1" & sleep 0.5; done',
  '/usr/local/bin/daemon': '#!/bin/sh\nsetsid work "$1" >/dev/null 2>&1 &',
};
beforeAll(async () => {
  await container.boot();
  await container.install(PROGRAMS);
}, 600_000);
afterAll(() => container.remove());

const service = (...lines) => `[Service]\n${lines.join('\n')}`;
const WORK = 'ExecStart=work NAME';
const WRAPPER = service('Type=oneshot', 'RemainAfterExit=yes', 'ExecStart=/bin/true');
const AT_BOOT = '\n[Install]\nWantedBy=multi-user.target';
let shapes = 0;

/** Installs a shape, in which NAME and PORT stand for ones of its own. */
async function install({ files, units = ['NAME'], before = ':' }) {
  const [name, port] = [`shape${++shapes}x`, 20_000 + shapes];
  const fill = (text) => text.replaceAll('NAME', name).replaceAll('PORT', port);
  await container.install(Object.fromEntries(Object.entries(files).map((file) => file.map(fill))));
  await sh(fill(before));
  const guard = guardOn(container, { systemd: units.map(fill) }, { health: { tcp: { port } } });
  const processes = async () => Number(await sh(`pgrep -cf '^/bin/sh /usr/local/bin/.* ${name}' || :`));
  return { ...guard, fill, processes, sh: (command) => sh(fill(command)) };
}

const POKE = 'socat -u /dev/null TCP:127.0.0.1:PORT';

/** `provoke` starts the service if anything is left that can. A `stubborn` one ends only when it is killed. */
const SHAPES = {
  'a plain service': { files: { 'NAME.service': service(WORK) } },
  'Restart=always, at once': { files: { 'NAME.service': service(WORK, 'Restart=always', 'RestartSec=0') } },
  'a forking daemon': { files: { 'NAME.service': service('Type=forking', 'ExecStart=daemon NAME') } },
  'a oneshot that leaves a daemon': {
    files: { 'NAME.service': service('Type=oneshot', 'RemainAfterExit=yes', 'ExecStart=daemon NAME') },
  },
  'one that is inactive as its daemon runs': {
    files: { 'NAME.service': service('Type=oneshot', 'KillMode=process', 'ExecStart=daemon NAME') },
  },
  'KillMode=process': { files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=process') } },
  'KillMode=none': { files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=none') } },
  'KillMode=mixed': { files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=mixed') } },
  'SendSIGKILL=no': {
    files: { 'NAME.service': service('ExecStart=stubborn NAME', 'SendSIGKILL=no', 'TimeoutStopSec=0.2') },
    stubborn: true,
  },
  'an ExecStop that hangs': {
    files: {
      'NAME.service': service(
        WORK,
        'ExecStop=work NAME',
        'ExecStopPost=work NAME',
        'TimeoutStopSec=infinity',
      ),
    },
    stubborn: true,
  },
  'cgroups of its own': {
    files: {
      'NAME.service': service('ExecStart=nest NAME', 'Delegate=yes', 'KillMode=none'),
      '/usr/local/bin/nest': `#!/bin/sh
        for own in $(find /sys/fs/cgroup -name $1.service); do mkdir -p $own/inner && echo $$ >$own/inner/cgroup.procs; done
        exec family $1`,
    },
  },
  'an instance with an escaped name': {
    files: { 'NAME@.service': service('ExecStart=family NAME', 'KillMode=process') },
    units: ['NAME@a\\x2db'],
  },
  'an alias': {
    files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=process') },
    before: 'ln -s NAME.service /etc/systemd/system/NAME-alias.service; systemctl daemon-reload',
    units: ['NAME-alias'],
  },
  'a wrapper whose instances are PartOf it': {
    files: {
      'NAME.service': `${WRAPPER}\n[Unit]\nWants=NAME@a\\x2db.service NAME@c.service`,
      'NAME@.service': `${service('ExecStart=stubborn NAME')}\n[Unit]\nPartOf=NAME.service\nBefore=NAME.service`,
    },
    stubborn: true,
  },
  'a wrapper that only wants its member': {
    files: { 'NAME.service': `${WRAPPER}\n[Unit]\nWants=NAME-db.service`, 'NAME-db.service': service(WORK) },
  },
  'a target, and a member enabled in it': {
    files: { 'NAME.target': '[Unit]', 'NAME.service': `${service(WORK)}\n[Install]\nWantedBy=NAME.target` },
    before: 'systemctl enable NAME',
    units: ['NAME.target'],
  },
  'a helper that is bound to it': {
    files: {
      'NAME.service': `${service('ExecStart=sleep infinity')}\n[Unit]\nWants=NAME-helper.service`,
      'NAME-helper.service': `${service('ExecStart=family NAME', 'KillMode=process')}\n[Unit]\nBindsTo=NAME.service`,
    },
  },
  'two units, the second of which upholds the first': {
    files: {
      'NAME.service': service(WORK),
      'NAME-app.service': `${service(WORK)}\n[Unit]\nUpholds=NAME.service`,
    },
    units: ['NAME', 'NAME-app'],
  },
  'a service that a socket starts': {
    files: { 'NAME.service': service(WORK), 'NAME.socket': '[Socket]\nListenStream=PORT' },
    before: 'systemctl start NAME.socket',
    provoke: POKE,
    trigger: 'NAME.socket',
  },
  'a socket with a service for each connection': {
    files: {
      'NAME@.service': service('ExecStart=family NAME', 'KillMode=process'),
      'NAME.socket': '[Socket]\nListenStream=PORT\nAccept=yes',
    },
    units: ['NAME.socket'],
    provoke: POKE,
  },
  'a service that a timer starts': {
    files: { 'NAME.service': service(WORK), 'NAME.timer': '[Timer]\nOnCalendar=*:*:*\nAccuracySec=10ms' },
    before: 'systemctl start NAME.timer',
    provoke: 'sleep 1.1',
    trigger: 'NAME.timer',
  },
  'a service that a file starts': {
    files: { 'NAME.service': service(WORK), 'NAME.path': '[Path]\nPathChanged=/run/NAME' },
    before: 'systemctl start NAME.path',
    provoke: 'date >/run/NAME',
    trigger: 'NAME.path',
  },
  'a command line with an empty line in it, and a handler that only sends a message': {
    files: {
      'NAME.service': `${service('ExecStart=work NAME "a\\n\\nb"')}\n[Unit]\nOnFailure=NAME-mail.service`,
      'NAME-mail.service': service('Type=oneshot', 'ExecStart=echo It is not restarted'),
    },
  },
  'a System V script': {
    files: { '/etc/init.d/NAME': '#!/bin/sh\n[ $1 != start ] || daemon NAME' },
  },
};

describe.each(Object.entries(SHAPES))('%s', (_, shape) => {
  test('is started, and ends for good with a step-down and with a kill', async () => {
    const node = await install(shape);
    const provoke = () => node.sh(`${shape.provoke ?? ':'} 2>/dev/null; sleep 0.2`);
    async function promote() {
      expect(await node.outcome('promote')).toBe('done');
      await provoke();
      await eventually(async () => expect(await node.processes()).toBeGreaterThan(0));
      if (shape.trigger) expect(await node.sh(`systemctl is-active ${shape.trigger}`)).toBe('active');
    }
    async function expectNothingLeft() {
      expect(await node.processes()).toBe(0);
      await provoke();
      expect(await node.processes()).toBe(0);
      expect(await node.send('inspect')).toMatchObject({ outcome: 'done', running: false });
    }

    await promote();
    expect(await node.send('inspect')).toMatchObject({ running: true });
    expect(await node.findings()).toEqual([]);
    if (shape.stubborn) {
      expect(await node.outcome('demote', { timeoutMs: 1000 })).toMatch(/^failed: demote ran out of time/);
      expect(await node.outcome('fence', { timeoutMs: 1000 })).toBe('killed');
    } else {
      expect(await node.outcome('demote')).toBe('done');
    }
    await expectNothingLeft();

    await promote();
    await node.sh("pkill -STOP -f '^/bin/sh /usr/local/bin/.* NAME'");
    expect(await node.outcome('kill')).toBe('killed');
    await expectNothingLeft();
    expect(await node.outcome('kill')).toBe('nothing-to-kill');
  });
});

describe.each([
  ['postgresql', 5432, 'postgres'],
  ['mysql', 3306, 'mariadbd'],
  ['redis-server', 6379, 'redis-server'],
])("Debian's %s", (unit, port, program) => {
  test('is gone after a step-down, and after a fence when it is frozen', async () => {
    const node = guardOn(container, { systemd: [unit] }, { health: { tcp: { port } } });
    const alive = () => sh(`ps -o stat= -C ${program} | grep -vc Z || :`);
    async function promote() {
      expect(await node.outcome('promote')).toBe('done');
      expect(await sh(`ss -Hltn sport = :${port}`)).toContain('LISTEN');
      expect(await node.findings()).toEqual([]);
    }
    await promote();
    expect([await node.outcome('demote'), await alive()]).toEqual(['done', '0']);

    await promote();
    // systemd thaws what it stops, so the server is frozen again and again until it has gone.
    const freezer = sh(`pid=$(pgrep -ox ${program}); while kill -STOP $pid; do :; done 2>/dev/null`);
    await sh(`until ps -o stat= -C ${program} | grep -q T; do sleep 0.02; done`);
    expect(await node.outcome('fence', { timeoutMs: 1000 })).toMatch(/^(killed|done)$/);
    expect(await alive()).toBe('0');
    await freezer;
  });

  test('is a blocker while it is enabled, under whichever name', async () => {
    const node = guardOn(container, { systemd: [unit === 'redis-server' ? 'redis' : unit] });
    await sh(`systemctl enable ${unit === 'mysql' ? 'mariadb' : unit}`);
    const findings = await node.findings();
    expect(findings).toMatchObject([{ severity: 'blocker', problem: expect.stringContaining('at boot') }]);
    await sh(/`(.*?)`/.exec(findings[0].remedy)[1]);
    expect((await node.findings()).filter(({ problem }) => problem.includes('at boot'))).toEqual([]);
  });
});

test('a shared service that a target also wants is left running', async () => {
  const node = await install({
    files: {
      'NAME.target': '[Unit]\nWants=NAME.service NAME-shared.service\nRequires=multi-user.target',
      'NAME.service': service(WORK),
      'NAME-shared.service': service('ExecStart=sleep infinity') + AT_BOOT,
    },
    before: 'systemctl enable NAME-shared',
    units: ['NAME.target'],
  });
  expect(await node.outcome('promote')).toBe('done');
  expect(await node.outcome('demote')).toBe('done');
  expect([await node.processes(), await node.sh('systemctl is-active NAME-shared')]).toEqual([0, 'active']);
});

test('a socket that a fence stopped is not started before the units that are listed ahead of it', async () => {
  const node = await install({
    files: {
      'NAME-first.service': service('Type=oneshot', 'RemainAfterExit=yes', 'ExecStart=mkdir /run/NAME'),
      'NAME.service': service(WORK),
      'NAME.socket': '[Socket]\nListenStream=PORT',
    },
    units: ['NAME-first', 'NAME.socket', 'NAME'],
  });
  expect([await node.outcome('promote'), await node.outcome('demote')]).toEqual(['done', 'done']);
  expect(await node.outcome('promote')).toMatch(/^failed/);
  expect(await node.sh('systemctl is-active NAME.socket || :')).toBe('inactive');
});

test('a start that is still queued is cancelled', async () => {
  const node = await install({
    files: {
      'NAME.service': `${service(WORK)}\n[Unit]\nWants=NAME-slow.service\nAfter=NAME-slow.service`,
      'NAME-slow.service': service(
        'Type=oneshot',
        'ExecStart=sh -c "until [ -e /run/NAME ]; do sleep 0.1; done"',
      ),
    },
    before: 'systemctl start --no-block NAME',
  });
  expect(await node.outcome('fence')).toBe('done');
  await node.sh('touch /run/NAME; sleep 0.5');
  expect(await node.processes()).toBe(0);
});

test('units start in order, even after failing too often, and one that cannot start says so', async () => {
  const node = await install({
    files: {
      'NAME.service': `${service('Type=exec', WORK, 'ExecStartPre=test -e /run/NAME')}\n[Unit]\nStartLimitBurst=1`,
      'NAME-app.service': service(WORK),
    },
    units: ['NAME', 'NAME-app'],
  });
  expect(await node.outcome('promote')).toContain(node.fill('NAME did not start; see journalctl -u NAME'));
  expect(await node.processes()).toBe(0);
  await node.sh('touch /run/NAME');
  expect(await node.outcome('promote')).toBe('done');
});

test.each([
  [
    'is mistyped',
    { files: { 'NAME.service': service(WORK) }, units: ['NAME-typo'] },
    'there is no unit',
    'not-found',
  ],
  [
    'is masked',
    {
      files: { '/lib/systemd/system/NAME.service': service(WORK) },
      before: 'systemctl start NAME; systemctl mask NAME',
    },
    'is masked',
    'masked',
  ],
  [
    'is upheld by another',
    {
      files: { 'NAME.service': service(WORK), 'NAME.target': '[Unit]\nUpholds=NAME.service' },
      before: 'systemctl start NAME.target',
    },
    'whenever it stops',
    'whenever it stops',
  ],
  [
    'is not the one that serves the port',
    {
      files: {
        'NAME.service': service(WORK),
        'NAME-real.service': service('ExecStart=socat TCP-LISTEN:PORT,fork /dev/null'),
      },
      before: `systemctl start NAME-real; until ${POKE}; do sleep 0.05; done`,
    },
    'is served by NAME-real.service',
    'port PORT is still open',
  ],
])('a unit that %s is a blocker, and no fence of it is proof', async (_, shape, problem, reason) => {
  const node = await install(shape);
  expect(await node.findings()).toContainEqual(
    expect.objectContaining({ severity: 'blocker', problem: expect.stringContaining(node.fill(problem)) }),
  );
  const outcome = await node.outcome('fence', { timeoutMs: 2000 });
  expect(outcome).toMatch(/^failed/);
  expect(outcome).toContain(node.fill(reason));
});

test('a service that has left its unit is named, and stopping the unit is no proof', async () => {
  const escape = 'ExecStart=systemd-run --scope socat TCP-LISTEN:PORT,fork /dev/null';
  const node = await install({
    files: { 'NAME.service': service('Type=oneshot', 'RemainAfterExit=yes', escape.replace(' --scope', '')) },
    before: `systemctl start NAME; until ${POKE}; do sleep 0.05; done`,
  });
  expect(await node.findings()).toMatchObject([
    { problem: expect.stringContaining("outside the group's units") },
  ]);
  expect(await node.outcome('fence')).toMatch(/^failed.*is still open/);
});

const needing = (...lines) => `${service('Type=oneshot', 'ExecStart=true')}\n[Unit]\n${lines.join('\n')}`;

test.each([
  ['enabled until the next boot', {}, 'systemctl enable --runtime NAME', 'at boot'],
  [
    'linked in without a reload',
    {},
    'ln -s ../NAME.service /etc/systemd/system/multi-user.target.wants',
    'at boot',
  ],
  [
    'wanted by an enabled unit',
    { 'NAME-web.service': needing('Wants=NAME.service') + AT_BOOT },
    'systemctl enable NAME-web',
    'at boot',
  ],
  [
    'behind an enabled socket',
    { 'NAME.socket': '[Socket]\nListenStream=PORT\n[Install]\nWantedBy=sockets.target' },
    'systemctl enable NAME.socket',
    'at boot',
  ],
  [
    'required by a nightly job',
    { 'NAME-dump.service': needing('Requires=NAME.service'), 'NAME-dump.timer': '[Timer]\nOnActiveSec=1d' },
    'systemctl start NAME-dump.timer',
    'NAME-dump.service can start',
  ],
  [
    'restarted by its handler of failures',
    {
      'NAME.service.d/handler.conf': '[Unit]\nOnFailure=NAME-again.service',
      'NAME-again.service': service('Type=oneshot', 'ExecStart=systemctl reload-or-restart NAME'),
    },
    ':',
    'NAME-again.service can start',
  ],
  [
    'restarted by a handler that runs systemctl restart',
    {
      'NAME.service.d/handler.conf': '[Unit]\nOnFailure=NAME-again.service',
      'NAME-again.service': service('Type=oneshot', 'ExecStart=systemctl restart NAME'),
    },
    ':',
    'NAME-again.service can start',
  ],
  [
    'restarted by a handler that runs a script',
    {
      'NAME.service.d/handler.conf': '[Unit]\nOnFailure=NAME-again.service',
      'NAME-again.service': service('Type=oneshot', 'ExecStart=sh -c "sleep 1; sh /opt/restart-it.sh"'),
    },
    ':',
    'NAME-again.service can start',
  ],
  [
    'started by D-Bus',
    {
      'NAME.service.d/bus.conf': '[Service]\nBusName=org.example.NAME',
      '/usr/share/dbus-1/system-services/org.example.NAME.service':
        '[D-BUS Service]\nName=org.example.NAME\nExec=/bin/false\nUser=root\nSystemdService=NAME.service',
    },
    ':',
    'org.example.NAME.service can start',
  ],
])('a unit that is %s is a blocker', async (_, files, before, problem) => {
  const node = await install({ files: { 'NAME.service': service(WORK) + AT_BOOT, ...files }, before });
  const findings = await node.findings();
  expect(findings).toMatchObject([
    { severity: 'blocker', problem: expect.stringContaining(node.fill(problem)) },
  ]);
  if (problem !== 'at boot') return;
  await sh(/`(.*?)`/.exec(findings[0].remedy)[1]);
  expect(await node.findings()).toEqual([]);
});

test("the lease agent's copy of the guard rests on the same proof", async () => {
  const { fill, processes } = await install({
    files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=process') },
  });
  const node = guardOn(container, { systemd: [fill('NAME')] }, { fencing: { methods: ['demote', 'lease'] } });
  await node.send('inspect');
  expect(await node.outcome('promote')).toBe('done');
  await eventually(async () => expect(await processes()).toBe(3));
  const reply = await sh(`sh /var/lib/understudy/${node.group}.guard fence 1 9999999999 30`);
  expect([reply.split(' ')[1], await processes()]).toEqual(['done', 0]);
});

test('a set rests on the same proof', async () => {
  const { fill, processes } = await install({
    files: { 'NAME.service': service('ExecStart=family NAME', 'KillMode=process') },
  });
  const set = [{ name: 'one', systemd: fill('NAME'), health: { tcp: { port: 81 } } }];
  const node = guardOn(container, { set }, { health: undefined, role: undefined });
  for (const [action, outcome] of [
    ['demote', 'done'],
    ['kill', 'killed'],
    ['restart', 'done'],
  ]) {
    expect(await node.outcome('promote', { members: ['one'] })).toBe('done');
    await eventually(async () => expect(await processes()).toBe(3));
    expect(await node.outcome(action, { members: ['one'] })).toBe(outcome);
    expect(await processes()).toBe(0);
  }
});

test('a socket may be listed after its service, and a handler that only logs restarts is no blocker', async () => {
  const container = await bootedContainer();
  await container.install({
    'app.socket': '[Socket]\nListenStream=80',
    'app.service': '[Unit]\nOnFailure=tell.service\n[Service]\nExecStart=sleep infinity',
    'tell.service':
      '[Service]\nType=oneshot\nExecStart=sh -c "date >>/var/log/app-restarts.log; echo https://example.com/needs-restart /etc/restart.txt"',
  });
  const node = guardOn(container, { systemd: ['app', 'app.socket'] });
  expect(await node.findings()).toEqual([]);
  expect([await node.outcome('promote'), await node.outcome('demote')]).toEqual(['done', 'done']);
});
