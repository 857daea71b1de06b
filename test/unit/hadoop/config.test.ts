import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { ConfigError } from '../../../lib/base/problems.ts';
import { readHadoopConfig } from '../../../lib/cli/hadoop/site/read.ts';
import { isAlwaysTrue } from '../../../lib/spec/always-true.ts';
import { scratchDirectory } from '../../support/config-files.ts';

const CONF = 'test/unit/hadoop/conf';
const NN1 = 'dfs.namenode.rpc-address.sales.nn1';
const sample = Object.fromEntries(
  readdirSync(CONF).map((name) => [name, readFileSync(join(CONF, name), 'utf8')]),
);
const property = (name, value) => `<property><name>${name}</name><value>${value}</value></property>`;

function read(files, env = {}, defined = {}) {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries({ ...sample, ...files }))
    writeFileSync(join(directory, name), text);
  return JSON.parse(
    JSON.stringify(readHadoopConfig(directory, env, new Map(Object.entries(defined)))).replaceAll(
      directory,
      CONF,
    ),
  );
}

const adding = (xml, name = 'hdfs-site.xml') => ({
  [name]: sample[name].replace('</configuration>', () => `${xml}</configuration>`),
});
const firstNode = (files, env) => read(files, env).groups[0].nodes[0];
const fencers = (methods, more = '') =>
  firstNode(adding(property('dfs.ha.fencing.methods', methods) + more)).fencers;

test('a federated cluster with YARN', () => {
  const { groups, skipped, environment } = readHadoopConfig(CONF, {});
  const [head1, head2] = ['head1.corp.example', 'head2.corp.example'];
  expect(groups).toMatchObject([
    {
      kind: 'hdfs',
      nameservice: 'sales',
      nodes: [
        { id: 'nn1', host: head1, port: 8050, clientPort: 8020 },
        { id: 'nn2', host: head2, port: 8022, clientPort: 8020 },
      ],
      edits: 'journal',
      switchOff: [{ key: 'dfs.ha.automatic-failover.enabled', file: `${CONF}/hdfs-site.xml`, line: 41 }],
    },
    {
      nameservice: 'logs',
      nodes: [
        { id: 'left', host: '10.0.1.5', port: 9000, fencers: [{ method: 'sshfence' }] },
        { id: 'right', host: '10.0.2.5', port: 8020, fencers: [{ method: 'unsupported' }] },
      ],
      edits: 'directory',
      switchOff: [],
    },
    {
      kind: 'yarn',
      nodes: [
        { id: 'rm1', host: head1, port: 8033 },
        { id: 'rm2', host: head2, port: 8141 },
      ],
      stateStore: 'zookeeper',
      switchOff: [
        { key: 'yarn.resourcemanager.ha.automatic-failover.enabled', file: `${CONF}/yarn-site.xml` },
      ],
    },
  ]);
  expect(groups[0].nodes[1].fencers).toEqual([
    { method: 'sshfence' },
    {
      method: 'shell',
      command: '/opt/pdu off $target_host "$dfs_namenode_rpc_address" && sleep 2',
      alwaysTrue: false,
      variables: [{ name: 'dfs_namenode_rpc_address', value: `${head2}:8020` }],
    },
    { method: 'shell', command: '/bin/true', alwaysTrue: true, variables: [] },
  ]);
  expect(skipped.map(({ nameservice }) => nameservice)).toEqual(['scratch', 'remote']);
  expect(environment).toEqual(['CLUSTER_DOMAIN']);
});

test.each([
  ['a byte order mark', (text) => `\uFEFF${text}`],
  ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['Latin-1 in a description', (text) => Buffer.from(text, 'latin1')],
  ['UTF-16 with its mark', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
  ['big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['tags in a comment', (text) => text.replace('</configuration>', `<!-- ${'<a>'.repeat(40)} -->$&`)],
  ['tags in CDATA', (text) => text.replace('</configuration>', `<![CDATA[${'<a>'.repeat(40)}]]>$&`)],
  ['">" in attributes', (text) => text.replace('</configuration>', `${'<a b=">"/>'.repeat(40)}$&`)],
  ['padded names and values', (text) => text.replace(/(<name>|<value>(?=head))(.*?)</g, '$1\n  $2\n<')],
  ['comments in values', (text) => text.replaceAll(':8020', ':80<!-- 9000 -->20')],
  ['character references', (text) => text.replaceAll(':8020', '&#58;8020')],
  ['a document type', (text) => text.replace('<configuration', '<!DOCTYPE configuration>$&')],
])('%s changes nothing', (_, change) => {
  const files = Object.fromEntries(Object.entries(sample).map(([name, text]) => [name, change(text)]));
  const withoutLines = (config) => JSON.stringify(config).replace(/"line":\d+/g, '');
  expect(withoutLines(read(files))).toBe(withoutLines(read({})));
});

describe('definitions', () => {
  test.each([
    ['a later one wins', property(NN1, 'late:1'), 'late'],
    ['an empty one does not', property(NN1, ''), 'head1.corp.example'],
    ['nor one in a comment', `<!-- ${property(NN1, 'late:1')} -->`, 'head1.corp.example'],
    ['nor one after a final', `<property name="${NN1}" value="a" final="true"/>${property(NN1, 'b')}`, 'a'],
    [
      'a fallback counts',
      `<xi:include href="no.xml"><xi:fallback>${property(NN1, 'c')}</xi:fallback></xi:include>`,
      'c',
    ],
    [
      'but only when needed',
      `<xi:include href="logs.xml"><xi:fallback>${property(NN1, 'c')}</xi:fallback></xi:include>`,
      'head1.corp.example',
    ],
    ['variables nest', property(NN1, '${host.${n}}') + property('n', '1') + property('host.1', 'd'), 'd'],
    ['IPv6', property(NN1, '[fd00::1]:8020'), 'fd00::1'],
  ])('%s', (_, xml, host) => {
    expect(firstNode(adding(xml)).host).toBe(host);
  });

  test.each([
    ['${env.H}', { H: 'set' }, 'nset'],
    ['${env.H:-usual}', { H: '' }, 'nusual'],
    ['${env.H-usual}', { H: '' }, 'n'],
    ['${env.H-usual}', {}, 'nusual'],
  ])('%s with %j', (variable, env, host) => {
    expect(firstNode(adding(property(NN1, `n${variable}`)), env).host).toBe(host);
  });

  test('Kerberos gives each node its login', () => {
    const files = {
      ...adding(property('hadoop.security.authentication', 'KERBEROS'), 'core-site.xml'),
      ...adding(property('yarn.resourcemanager.principal', 'rm/_HOST@R'), 'yarn-site.xml'),
      ...adding(
        property('dfs.namenode.kerberos.principal', 'nn/_HOST@R') +
          property('dfs.namenode.keytab.file', '/all') +
          property('dfs.namenode.keytab.file.sales.nn2', '/own'),
      ),
    };
    const [sales, , yarn] = read(files).groups;
    expect([...sales.nodes, yarn.nodes[0]].map(({ kerberos }) => kerberos)).toMatchObject([
      { principal: 'nn/_HOST@R', keytab: '/all' },
      { principal: 'nn/_HOST@R', keytab: '/own' },
      { principal: 'rm/_HOST@R', keytab: '/etc/krb5.keytab' },
    ]);
  });

  test('a file is read in the encoding that it declares', () => {
    const text = adding(property('dfs.ha.fencing.methods', 'shell(/opt/arrêt)'))['hdfs-site.xml'];
    const files = { 'hdfs-site.xml': Buffer.from(text.replace('UTF-8', 'ISO-8859-1'), 'latin1') };
    expect(firstNode(files).fencers).toMatchObject([{ command: '/opt/arrêt' }]);
  });

  test('an include may be a file URL', () => {
    const file = join(scratchDirectory(), 'my hosts.xml');
    writeFileSync(file, `<configuration>${property(NN1, 'there')}</configuration>`);
    expect(firstNode(adding(`<xi:include href="${pathToFileURL(file).href}"/>`)).host).toBe('there');
  });

  test('a state store counts only with recovery on', () => {
    const files = adding(property('yarn.resourcemanager.recovery.enabled', 'false'), 'yarn-site.xml');
    expect(read(files).groups[2].stateStore).toBe('none');
  });
});

describe('fencing', () => {
  test.each([
    '/bin/true',
    'true',
    ':',
    'exit 0',
    'echo "fenced $target_host" >> /var/log/fence 2>&1',
    'sudo /usr/bin/true',
    'fence $target_host || true',
    'fence||:',
    'fence || exit 0',
    'fence; exit 0;',
    'fence &>/dev/null || { logger failed; }',
    'fence && echo yes || echo no',
    'fence 2>&1 | tee log',
    'nohup fence &',
    'bash -c "fence || true"',
    "ssh $target_host 'pkill java || true'",
    'if fence; then echo done; fi',
  ])('%s proves nothing', (command) => expect(isAlwaysTrue(command)).toBe(true));

  test.each([
    '/opt/fence.sh --force true',
    '/bin/false',
    'exit 1',
    'fence && echo yes',
    'fence && exit 0',
    'echo fencing; fence',
    'echo off | nc pdu 23',
    'fence || { echo no; exit 1; }',
    'stop || true && check',
    'fence "a || true"',
    'fence >/dev/null 2>&1',
    'ssh $target_host pkill java',
  ])('%s can fail', (command) => expect(isAlwaysTrue(command)).toBe(false));

  test.each(['shell', 'shell( )', 'shell(a,b)', 'shell(echo #1)', 'powershell(x)', 'shell (x)'])(
    '%s is reported',
    (line) => expect(fencers(line)).toMatchObject([{ method: 'unsupported' }]),
  );

  test('a command gets the settings that it names, but no secret', () => {
    const more = property('pdu.outlet-id.sales.nn1', '7') + property('pdu.password', 'swordfish');
    const [{ variables }] = fencers(
      'shell(off ${pdu_outlet_id} $pdu_password $dfs_ha_namenode_id $ipc_x $HOME)',
      more,
    );
    expect(variables).toEqual([
      { name: 'pdu_outlet_id', value: '7' },
      { name: 'pdu_password', missing: 'secret' },
      { name: 'dfs_ha_namenode_id', value: 'nn1' },
      { name: 'ipc_x', missing: 'unset' },
    ]);
  });

  test('nor a secret that the command or a setting is made from', () => {
    const more = property('pdu.password', 'swordfish') + property('pdu.login', 'admin:${pdu.password}');
    const found = fencers('shell(off ${pdu.password})\nshell(off $pdu_login)', more);
    expect(JSON.stringify(found)).not.toContain('swordfish');
    expect(found).toMatchObject([{ reason: 'holds a secret' }, { variables: [{ missing: 'secret' }] }]);
  });
});

describe('mistakes', () => {
  const entities = Array.from({ length: 20 }, (_, n) => `<!ENTITY e${n + 1} "${`&e${n};`.repeat(10)}">`).join(
    '',
  );
  const declaring = (declarations, name) => ({
    'core-site.xml': `<!DOCTYPE configuration [${declarations}]><configuration>&${name};</configuration>`,
  });

  test.each(
    [
      [adding('<property><name>x</value></property>'), /hdfs-site.xml:\d+: not XML.*mismatch/],
      [{ 'yarn-site.xml': '' }, /yarn-site.xml: is empty/],
      [{ 'yarn-site.xml': '<project/>' }, /yarn-site.xml:1: starts with <project>/],
      [{ 'yarn-site.xml': Buffer.from(sample['yarn-site.xml'], 'utf16le') }, /yarn-site.xml: not UTF-8/],
      [{ 'logs.xml': ' '.repeat(3_000_000) }, /logs.xml: .*2 MiB/],
      [declaring(`<!ENTITY e0 "ha">${entities}`, 'e20'), /core-site.xml:1: .*entity not found/],
      [declaring('<!ENTITY x SYSTEM "logs.xml">', 'x'), /core-site.xml:1: .*entity not found/],
      [adding('<a>'.repeat(20_000) + '</a>'.repeat(20_000)), /nested more than/],
      [adding('<a>'.repeat(600_000)), /hdfs-site.xml:55: nested more than 32 deep/],
      [adding(property('a', '<a b="/>">'.repeat(40) + '</a>'.repeat(40))), /:55: nested more than 32/],
      [
        adding('<a xmlns:b="c">'.repeat(60_000) + '</a>'.repeat(60_000), 'logs.xml'),
        /logs.xml:9: nested more/,
      ],
      [adding(property(NN1, '${a}'.repeat(19)) + property('a', 'a'.repeat(1e6))), /past the limit of 4 MiB/],
      [
        adding(property('dfs.nameservices', [...Array(1001).keys()].join())),
        /lists 1001, past the limit of 1000/,
      ],
      [
        adding(property('dfs.ha.namenodes.sales', [...Array(10).keys()].join())),
        /lists 10, past the limit of 9/,
      ],
      [adding('<xi:include href="no.xml"/>'), /hdfs-site.xml:55: includes "no.xml", which does not exist/],
      [adding('<xi:include href="http://conf.invalid/a.xml"/>'), /is not fetched/],
      [adding('<include href="hdfs-site.xml"/>', 'logs.xml'), /logs.xml:9: .*and so itself/],
      [adding('<xi:include href="logs.xml"/>'.repeat(100)), /more than 100 includes/],
      [
        adding(property(NN1, '${head}')),
        /:55: dfs.namenode.rpc-address.sales.nn1: "\$\{head\}" has no value/,
      ],
      [adding(property(NN1, '${env.HEAD}')), /set it in the environment/],
      [adding(property(NN1, '${a}') + property('a', '${a}${a}')), /look for a loop/],
      [adding(property(NN1, 'head1:80200')), /"head1:80200" is not an address/],
      [adding(property(NN1, '0.0.0.0:8020')), /names no host/],
      [adding(property('dfs.ha.namenodes.sales', 'nn1,nn3')), /rpc-address.sales.nn3: not set/],
      [adding(property('dfs.ha.namenodes.sales', 'nn1 nn2')), /"nn1 nn2" is not a name/],
      [adding(property('dfs.ha.automatic-failover.enabled', 'yes')), /write true or false/],
      [adding(property('hadoop.security.authentication', 'kerberos')), /kerberos.principal: not set/],
      [
        adding(property('yarn.resourcemanager.ha.rm-ids', 'rm1,rm3'), 'yarn-site.xml'),
        /hostname.rm3: not set/,
      ],
    ].map(([files, message]) => ({ files, message })),
  )('$message', ({ files, message }) => {
    expect(() => read(files)).toThrow(expect.objectContaining({ message: expect.stringMatching(message) }));
    expect(() => read(files)).toThrow(ConfigError);
  });

  test('the directory must be one of Hadoop', () => {
    expect(() => readHadoopConfig(`${CONF}/none`)).toThrow('no such directory');
    expect(() => readHadoopConfig(`${CONF}/hdfs-site.xml`)).toThrow('is not a directory');
    expect(() => readHadoopConfig(scratchDirectory())).toThrow('holds neither');
  });
});
