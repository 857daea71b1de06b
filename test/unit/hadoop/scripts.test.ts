import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { source } from '../../../lib/guard/shell.ts';
import { hadoopCliScripts } from '../../../lib/kinds/services/hadoop/cli-scripts.ts';
import { killPortScript } from '../../../lib/kinds/services/hadoop/host-scripts.ts';
import { isListening, reservePort } from '../../../lib/local/os/loopback.ts';
import { scriptsOf } from '../../../lib/spec/document.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';
import { scratchDirectory } from '../../support/config-files.ts';
import { IP } from './support.ts';

const user = userInfo().username;
const onLinux = describe.runIf(process.platform === 'linux');

/** A host whose programs note their arguments, and then do as they are told. */
function host(programs = {}) {
  const directory = scratchDirectory();
  const log = join(directory, 'calls');
  writeFileSync(log, '');
  for (const [name, body] of Object.entries<string>(programs)) {
    writeFileSync(join(directory, name), `#!/bin/sh\necho "${name} $*" >>${log}\n${body}`, { mode: 0o755 });
  }
  return {
    directory,
    calls: () => readFileSync(log, 'utf8').split('\n').filter(Boolean),
    run: (script, node = 'a', env = {}) =>
      spawnSync('sh', ['-c', `_notes=${directory}/notes\n${source('guard/scripts/helpers.sh')}\n${script}`], {
        env: { PATH: `${directory}:${process.env.PATH}`, UNDERSTUDY_NODE: node, ...env },
        encoding: 'utf8',
      }),
  };
}

async function ownPort() {
  const claim = await reservePort();
  onTestFinished(() => claim.close());
  return claim.port;
}

async function daemon(port) {
  const program = `require('net').createServer((s) => s.on('error', () => {})).listen(${port}, '${IP}', console.log)`;
  const child = spawn(process.execPath, ['-e', program], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => child.kill('SIGKILL'));
  const signal = once(child, 'exit').then(([, name]) => name);
  await once(child.stdout, 'data');
  return { child, signal };
}

onLinux('killing by port', () => {
  test('ends the listener, even a frozen one, but neither its clients nor its neighbours', async () => {
    const [port, other] = [await ownPort(), await ownPort()];
    const [victim] = await Promise.all([daemon(port), daemon(other)]);
    await once(
      connect(port, IP)
        .on('error', () => {})
        .unref(),
      'connect',
    );
    victim.child.kill('SIGSTOP');
    expect(host().run(killPortScript(port)).status).toBe(0);
    expect(await victim.signal).toBe('SIGKILL');
    expect(await isListening(other)).toBe(true);
    expect(host().run(killPortScript(port)).status).toBe(1);
  });

  test('on a machine that nodes share, spares whatever has the configured port', async () => {
    const [configured, own] = [await ownPort(), await ownPort()];
    const [, victim] = await Promise.all([daemon(configured), daemon(own)]);
    expect(host().run(killPortScript(configured), 'a', { [`PORT_${configured}`]: own }).status).toBe(0);
    expect(await victim.signal).toBe('SIGKILL');
    expect(await isListening(configured)).toBe(true);
  });

  test('a host that cannot look does not say that nothing was running', async () => {
    const port = await ownPort();
    await daemon(port);
    expect(host({ awk: 'exit 127' }).run(killPortScript(port)).status).toBe(2);
  });
});

describe("Hadoop's command line", () => {
  const kerberos = { principal: 'nn/_HOST@REALM', keytab: "/key's $tab" };
  const nodes = {
    a: { id: 'nn1', host: 'Head1.example', clientPort: 8020, kerberos },
    b: { id: 'nn2', host: 'head2.example', clientPort: 8020 },
  };
  const { promote, demote } = hadoopCliScripts({ kind: 'hdfs', nameservice: 'ns', user, nodes });
  const nameNode = (state, safeMode, kinit = 'touch "${KRB5CCNAME#FILE:}"; echo "$KRB5CCNAME"') =>
    host({
      kinit,
      hdfs: `case $* in *-safemode*) echo Safe mode is ${safeMode} ;; *-getServiceState*) echo ${state} ;; esac`,
    });
  const transitions = (node) => node.calls().filter((call) => call.includes('-transition'));

  test('promotes its own node without asking the peer, on a ticket that it does not leave behind', () => {
    const node = nameNode('standby', 'OFF');
    const { status, stdout } = node.run(promote);
    expect(status).toBe(0);
    expect(node.calls()[0]).toBe("kinit -k -t /key's $tab nn/head1.example@REALM");
    expect(transitions(node)).toEqual([
      expect.stringMatching(/^hdfs haadmin -D.*on.timeouts=0 -ns ns -transitionToActive --forceactive nn1$/),
    ]);
    expect(stdout).toMatch(/^FILE:/);
    expect(existsSync(stdout.trim().slice('FILE:'.length))).toBe(false);
  });

  test.each([
    ['safe mode refuses a promotion', promote, ['standby', 'ON'], 1],
    ['an active in safe mode needs none', promote, ['active', 'ON'], 0],
    ['an observer is left alone', demote, ['observer', 'OFF'], 0],
    ['a failed login ends it', demote, ['active', 'OFF', 'exit 1'], 1],
  ])('%s', (_, script, condition, status) => {
    const node = nameNode(...condition);
    expect(node.run(script).status).toBe(status);
    expect(transitions(node)).toEqual([]);
  });

  test('each node demotes itself, and a stranger nobody', () => {
    const node = nameNode('active', 'OFF');
    expect([node.run(demote, 'b').status, node.run(demote, 'c').status]).toEqual([0, 2]);
    expect(transitions(node)).toEqual([expect.stringMatching(/-transitionToStandby nn2$/)]);
  });

  test("root becomes the daemon's user, and Hadoop's failure is the script's", () => {
    const node = host({ runuser: 'shift 3; exec "$@"', yarn: 'exit 255' });
    const scripts = hadoopCliScripts({ kind: 'yarn', user: 'yarn-daemon', confDir: '/my conf', nodes });
    expect(node.run(scripts.demote, 'b').status).toBe(255);
    expect(node.calls()[0]).toMatch(/^runuser -u yarn-daemon -- sh -c/);
    expect(node.calls().at(-1)).toMatch(/^yarn --config \/my conf rmadmin .* -transitionToStandby nn2$/);
  });
});

onLinux('an HBase master', () => {
  async function master(clear = 'cat "$HBASE_ZNODE_FILE"') {
    const webPort = await ownPort();
    const nodes = { a: { instanceId: 'i-0000000a' }, b: { instanceId: 'i-0000000b' } };
    const scripts = scriptsOf(groupSchema.parse({ nodes, service: { hbase: { user, webPort } } }));
    return { node: host({ hbase: clear, 'hbase-daemon.sh': '' }), webPort, scripts };
  }

  test('is started unless it runs, and steps down by SIGTERM', async () => {
    const { node, webPort, scripts } = await master();
    expect(node.run(scripts.revive).status).toBe(0);
    const running = await daemon(webPort);
    expect(node.run(scripts.revive).status).toBe(0);
    expect(node.calls()).toEqual(['hbase-daemon.sh start master']);
    expect([node.run(scripts.demote).status, node.run(scripts.demote).status]).toEqual([0, 0]);
    expect(await running.signal).toBe('SIGTERM');
  });

  test.each([
    ['exit 0', 0],
    ['exit 1', 0],
    ['exit 127', 1],
  ])('clears the znode of the name that it is given, where HBase does %s', async (ending, status) => {
    const { node, scripts } = await master(`cat "$HBASE_ZNODE_FILE"; ${ending}`);
    const cleared = node.run(scripts.unseat, 'b', { UNDERSTUDY_SEAT: 'head1,16000,17' });
    expect(cleared).toMatchObject({ status, stdout: 'head1,16000,17\n' });
    expect(node.calls()).toEqual(['hbase master clear']);
  });
});
