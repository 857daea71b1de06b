import { spawnSync } from 'node:child_process';
import { appendFileSync, cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../../lib/config/load.ts';
import { scriptsOf } from '../../../lib/spec/document.ts';
import { fenceScript } from '../../../lib/spec/fence-command.ts';
import { understudy } from '../../support/cli.ts';
import { scratchDirectory } from '../../support/config-files.ts';
import { A, account, B } from '../cli/account.ts';

const HEADS = ['--host', `HEAD1.corp.example=${A}`, '--host', `head2.corp.example = ${B}`];

/** The nameservice `logs` is on the instances' own addresses. `edit` may change each file's text. */
async function init(more, edit = (text) => text) {
  await account();
  const directory = scratchDirectory();
  const conf = join(directory, 'conf');
  cpSync('test/unit/hadoop/conf', conf, { recursive: true });
  for (const file of ['core-site', 'hdfs-site', 'logs', 'yarn-site'].map((name) =>
    join(conf, `${name}.xml`),
  )) {
    const text = readFileSync(file, 'utf8')
      .replace('10.0.1.5:9000', '10.0.0.10')
      .replace('10.0.2.5', 'ip-10-0-0-11');
    writeFileSync(file, edit(text.replace('8141', '8033')));
  }
  appendFileSync(
    join(directory, 'package.json'),
    '{ "dependencies": { "cdk-understudy": "file:mine.tgz" } }',
  );
  const file = join(directory, 'understudy.yaml');
  const { code, out, err } = await understudy(['init', '--from-hadoop', conf, ...more, '--config', file]);
  return { code, err, out: out.replaceAll(/\s+/g, ' '), groups: existsSync(file) && loadConfig(file).groups };
}

function withSettings(text, settings: Record<string, string>) {
  const properties = Object.entries(settings).map(
    ([name, value]) => `<property name="${name}" value="${value}"/>`,
  );
  return text.replace('</configuration>', (end) => properties.join('') + end);
}

test('each nameservice and YARN become a group, with a list of what to switch off', async () => {
  const { err, out, groups } = await init(HEADS);
  expect(err).toBe('');
  expect(Object.keys(groups)).toEqual(['sales', 'logs', 'yarn']);
  expect(groups.sales.spec).toMatchObject({
    nodes: { nn1: { instanceId: A }, nn2: { instanceId: B } },
    service: { hdfs: { nameservice: 'sales', port: 8020, hosts: { nn1: 'head1.corp.example' } } },
    fencing: { require: 'address' },
  });
  expect(groups.logs.spec).toMatchObject({
    nodes: { left: { instanceId: A }, right: { instanceId: B } },
    fencing: { require: 'inactive' },
  });
  expect(groups.yarn.config.service.yarn).toMatchObject({ stateStore: 'zookeeper', port: 8033 });
  expect(out).toContain('set dfs.ha.automatic-failover.enabled to false in hdfs-site.xml');
  expect(out).toContain('set yarn.resourcemanager.ha.automatic-failover.enabled to false in yarn-site.xml');
  expect(out).toMatch(/com\.example\.FilerFencer\(vol7\) of logs is left out/);
  expect(out).toContain('Nameservice scratch has no second NameNode');
});

test('shell fencers run as they did under a ZKFC, and one that always succeeds is dropped', async () => {
  const fencer = 'shell(echo "$target_host" "$dfs_namenode_rpc_address"; exit 3)';
  const { out, groups } = await init(HEADS, (text) => text.replace(/shell\(\/opt.*/, () => fencer));
  expect(out).toContain('shell(/bin/true) of sales is left out');
  expect(groups.sales.spec.fencing.methods).toEqual(['demote', 'command']);

  const bin = scratchDirectory();
  writeFileSync(join(bin, 'runuser'), '#!/bin/sh\necho "$2"; shift 3; exec "$@"', { mode: 0o755 });
  const env = { PATH: `${bin}:${process.env.PATH}`, UNDERSTUDY_TARGET_NODE: 'nn2' };
  expect(
    spawnSync('sh', ['-c', fenceScript(groups.sales.spec, scriptsOf(groups.sales.spec).fenceNames)], {
      env,
      encoding: 'utf8',
    }),
  ).toMatchObject({
    status: 3,
    stdout: 'hdfs\nhead2.corp.example head2.corp.example:8020\n',
  });
});

test('a fencer of a shared directory is accepted as proof, unless it lacks a setting', async () => {
  const { err, out, groups } = await init(HEADS, (text) =>
    text
      .replace('value="sshfence"', 'value="shell(pdu off $target_host)"')
      .replace('com.example.FilerFencer(vol7)', 'shell(filer $dfs_volume)'),
  );
  expect(err).toBe('');
  expect(out).toContain('is left out, since it reads $dfs_volume, which is not set');
  expect(groups.logs.spec.fencing).toMatchObject({
    methods: ['demote', 'command', 'isolate', 'stop'],
    command: expect.stringMatching(/left\) runuser .*pdu off.*\n +\*\) exit 1/),
  });
});

test('Kerberos and ids with dots carry over', async () => {
  const settings = {
    'hadoop.security.authentication': 'kerberos',
    'dfs.namenode.kerberos.principal': 'nn/_HOST@R',
    'dfs.namenode.keytab.file': '/nn.keytab',
    'dfs.http.policy': 'HTTPS_ONLY',
    'yarn.resourcemanager.principal': 'rm/_HOST@R',
  };
  const { err, groups } = await init(HEADS, (text) => withSettings(text, settings).replaceAll('rm1', 'rm.1'));
  expect(err).toBe('');
  expect(groups.sales.config.service.hdfs.kerberos).toEqual({
    principal: 'nn/_HOST@R',
    keytab: '/nn.keytab',
    webPort: 9871,
    tls: {},
  });
  expect(groups.yarn.config.service.yarn).toMatchObject({
    ids: { 'rm-1': 'rm.1' },
    kerberos: { webPort: 8088 },
  });
});

test('--define gives a keytab and a user that the files lack', async () => {
  const settings = {
    'hadoop.security.authentication': 'kerberos',
    'dfs.namenode.kerberos.principal': '${user.name}/_HOST@R',
    'dfs.namenode.keytab.file': 'hdfs.keytab',
    'yarn.resourcemanager.principal': 'rm/_HOST@R',
  };
  const edit = (text) => withSettings(text, settings);
  expect(await init(HEADS, edit)).toMatchObject({
    code: 2,
    err: expect.stringMatching(/--define\s+dfs.namenode.keytab.file=/),
  });

  const more = ['--define', 'dfs.namenode.keytab.file=/keys/a=b c', '-Duser.name=hadoop'];
  const { err, out, groups } = await init([...HEADS, ...more], edit);
  expect(err).toBe('');
  expect(groups.sales.spec.service.hdfs).toMatchObject({
    user: 'hadoop',
    kerberos: { principal: 'hadoop/_HOST@R', keytab: '/keys/a=b c' },
  });
  expect(groups.sales.spec.fencing.command).toContain("runuser -u 'hadoop'");
  expect(out).toContain('taken to be /etc/krb5.keytab');
});

test("another cluster's nameservice is left out, and its hosts are not sought", async () => {
  const { err, out, groups } = await init(HEADS, (text) =>
    text
      .replace('dfs.internal.nameservices', 'unused')
      .replaceAll(/(namenodes|rpc-address)\.logs/g, '$1.remote')
      .replace('10.0.0.10', 'far.example'),
  );
  expect(err).toBe('');
  expect(Object.keys(groups)).toEqual(['sales', 'yarn']);
  expect(out).toContain("Nameservice remote seems to be another cluster's, so it is left out.");
  expect(out).toContain('--define dfs.internal.nameservices=');
});

test.each([
  [[...HEADS, '--define', 'user.name'], undefined, /--define "user.name": write KEY=VALUE/],
  [[...HEADS, '-D', 'a=1', '-D', 'a=2'], undefined, /--define names a twice/],
  [[...HEADS, '-D', 'user.name=a b'], undefined, /not a user's name/],
  [[], undefined, /no instance is called head1.corp.example and no instance is called head2.*--host/],
  [['--host', `head9=${A}`], undefined, /write NAME=INSTANCE_ID, for one of head1.corp.example/],
  [[...HEADS, '--port', '1'], undefined, /--port/],
  [HEADS, (text) => text.replace(':8033', ':8141'), /yarn differ in their RPC ports \(8033 and 8141\)/],
])('%j writes nothing, and says why', async (more, edit, message) => {
  expect(await init(more, edit)).toMatchObject({
    code: 2,
    err: expect.stringMatching(message),
    groups: false,
  });
});
