/** Site files of one or two nameservices, read as Hadoop's daemons read them. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readHadoopConfig } from '../../../lib/cli/hadoop/site/read.ts';
import { scratchDirectory } from '../../support/config-files.ts';

const EDITS = 'dfs.namenode.shared.edits.dir';
const KEYTAB = 'dfs.namenode.keytab.file';
const FENCERS = 'dfs.ha.fencing.methods';

const nameNodes = (id) => ({
  [`dfs.ha.namenodes.${id}`]: 'nn1,nn2',
  [`dfs.namenode.rpc-address.${id}.nn1`]: `${id}1:8020`,
  [`dfs.namenode.rpc-address.${id}.nn2`]: `${id}2:8020`,
});
const HOME = { 'dfs.nameservices': 'home', ...nameNodes('home') };
const KERBEROS = {
  'hadoop.security.authentication': 'kerberos',
  'dfs.namenode.kerberos.principal': 'nn/_HOST@R',
  [KEYTAB]: '/nn.keytab',
};
const YARN = {
  'yarn.resourcemanager.ha.enabled': true,
  'yarn.resourcemanager.ha.rm-ids': 'rm1,rm2',
  'yarn.resourcemanager.hostname.rm1': 'home1',
  'yarn.resourcemanager.hostname.rm2': 'home2',
  'hadoop.security.authentication': 'kerberos',
  'yarn.resourcemanager.principal': 'rm/_HOST@R',
};

function readFiles(files, defined = {}, env = {}) {
  const directory = scratchDirectory();
  for (const [name, settings] of Object.entries(files)) {
    const properties = Object.entries(settings).map(([key, value]) => {
      const [text, final] = Array.isArray(value) ? value : [value, false];
      return `<property name="${key}" value="${text}" final="${final}"/>`;
    });
    writeFileSync(
      join(directory, `${name}-site.xml`),
      `<configuration>${properties.join('')}</configuration>`,
    );
  }
  return readHadoopConfig(directory, env, new Map(Object.entries(defined)));
}
const read = (settings, defined, env) => readFiles({ hdfs: { ...HOME, ...settings } }, defined, env);
const node = (...given) => read(...given).groups[0].nodes[0];
const names = ({ groups }) => groups.map(({ nameservice }) => nameservice);

describe('deprecated keys', () => {
  const OLD = 'dfs.federation.nameservices';
  const both = { ...nameNodes('old'), ...nameNodes('new') };

  test.each([
    ['count', { hdfs: { ...both, [OLD]: 'old' } }, 'old'],
    [
      'replace an earlier new key',
      { core: { 'dfs.nameservices': 'new' }, hdfs: { ...both, [OLD]: 'old' } },
      'old',
    ],
    ['yield to a later one', { hdfs: { ...both, [OLD]: 'old', 'dfs.nameservices': 'new' } }, 'new'],
    ['may be final', { core: { [OLD]: ['old', true] }, hdfs: { ...both, 'dfs.nameservices': 'new' } }, 'old'],
  ])('%s', (_, files, name) => expect(names(readFiles(files))).toEqual([name]));

  test.each([
    [{ 'dfs.http.address': '0.0.0.0:50070' }, 50070],
    [{ 'dfs.https.address': '0.0.0.0:50470', 'dfs.http.policy': 'HTTPS_ONLY' }, 50470],
    [{ 'dfs.http.address.home.nn1': 'home1:50070' }, 9870],
  ])('%j gives the web port %i', (settings, port) => {
    expect(node({ ...KERBEROS, ...settings }).kerberos.web.port).toBe(port);
  });

  test('serve as variables', () => {
    expect(node({ ...KERBEROS, [KEYTAB]: `/\${${OLD}}.keytab` }).kerberos.keytab).toBe('/home.keytab');
  });
});

test('hadoop-site.xml comes before hdfs-site.xml, and hdfs-rbf-site.xml after it', () => {
  const key = 'dfs.namenode.rpc-address.home';
  const { groups } = readFiles({
    hadoop: { ...HOME, [`${key}.nn1`]: 'first' },
    hdfs: { [`${key}.nn1`]: 'second', [`${key}.nn2`]: 'second' },
    'hdfs-rbf': { [`${key}.nn2`]: 'third' },
  });
  expect(groups[0].nodes.map(({ host }) => host)).toEqual(['second', 'third']);
});

test("automatic failover is a nameservice's setting, and no NameNode's", () => {
  const key = 'dfs.ha.automatic-failover.enabled';
  const { groups } = read({ [key]: true, [`${key}.home.nn1`]: false, [`${key}.home.nn2`]: false });
  expect(groups[0].switchOff).toMatchObject([{ key }]);
});

describe('variables', () => {
  const keytab = (value, defined) =>
    node({ ...KERBEROS, 'user.name': 'ignored', [KEYTAB]: value }, defined, { USER: 'me', DIR: '/mine' })
      .kerberos.keytab;

  test.each([
    ['/${user.name}', {}, '/hdfs'],
    ['/${env.USER}/${env.LOGNAME:-x}/${hadoop.id.str}', {}, '/hdfs/hdfs/hdfs'],
    ['/${user.name}/${env.USER}', { 'user.name': 'hadoop' }, '/hadoop/hadoop'],
    ['${java.io.tmpdir}${file.separator}k', {}, '/tmp/k'],
    ['${hadoop.tmp.dir}/k', {}, '/tmp/hadoop-hdfs/k'],
    ['${env.NONE:-${hadoop.tmp.dir}}/k', {}, '/tmp/hadoop-hdfs/k'],
    ['/${dfs.nameservice.id}/${dfs.ha.namenode.id}', {}, '/home/nn1'],
    ['${user.home}/k', { 'user.home': '/var/lib/hdfs' }, '/var/lib/hdfs/k'],
    ['${env.DIR:-/usual}/k', { 'env.DIR': '/theirs' }, '/theirs/k'],
  ])('%s with %j is %s', (value, defined, path) => expect(keytab(value, defined)).toBe(path));

  test('one that only the node knows is asked for', () => {
    expect(() => keytab('${user.home}/k')).toThrow(/has no value; .* --define user.home=VALUE/);
  });

  test("YARN's user is its own, and a guess is noted", () => {
    const { groups, doubts } = readFiles({
      yarn: { ...YARN, 'yarn.resourcemanager.keytab': '/${user.name}' },
    });
    expect(groups[0].nodes[0].kerberos.keytab).toBe('/yarn');
    expect(doubts).toEqual([expect.stringMatching(/taken to be yarn; .* --define user.name=/)]);
  });

  test.each([
    ['file:///filer/${user.name}/edits', 'directory'],
    ['file://${user.home}/edits', 'directory'],
    ['qjournal://${journal.hosts}/home', 'journal'],
    ['${env.EDITS}', 'unknown'],
  ])('edits in %s are of the kind %s', (uri, kind) => {
    expect(read({ [EDITS]: uri }).groups[0].edits).toBe(kind);
  });

  test('an address that gives only its port needs no host', () => {
    const settings = {
      'dfs.namenode.servicerpc-address': '${local.host}:8022',
      'dfs.namenode.http-address': '${local.host}:50070',
    };
    expect(node({ ...KERBEROS, ...settings })).toMatchObject({
      port: 8022,
      kerberos: { web: { port: 50070 } },
    });
    expect(() => node({ 'dfs.namenode.servicerpc-address': 'h:${port}' })).toThrow('--define port=');
  });

  test('a fencer is carried only with a value for each', () => {
    const settings = { [FENCERS]: 'shell(${user.home}/off ${target_host})' };
    expect(node(settings).fencers).toMatchObject([{ reason: expect.stringContaining('${user.home}') }]);
    expect(node(settings, { 'user.home': '/h' }).fencers).toMatchObject([
      { command: '/h/off ${target_host}' },
    ]);
    expect(node({ [FENCERS]: 'shell(off $pdu_key)', 'pdu.key': '${user.home}/key' }).fencers).toMatchObject([
      { variables: [{ name: 'pdu_key', missing: 'unset' }] },
    ]);
  });
});

describe('what the files lack', () => {
  test.each([
    [KEYTAB, '', '/given'],
    [KEYTAB, ['hdfs.keytab', true], '/given'],
    [`${KEYTAB}.home`, 'hdfs.keytab', '/given'],
    ['dfs.namenode.kerberos.principal', '', 'given/_HOST@R'],
  ])('%s as %j can be given as the refusal says', (key, value, given) => {
    const settings = { ...KERBEROS, [key]: value };
    expect(() => read(settings)).toThrow(`--define ${key}=VALUE`);
    expect(Object.values(node(settings, { [key]: given }).kerberos)).toContain(given);
  });

  test('a wrong value is blamed on the option, and an idle one is noted', () => {
    expect(() => read(KERBEROS, { [KEYTAB]: 'k' })).toThrow(/^--define: .* is a relative path/);
    expect(read(KERBEROS, { [KEYTAB]: '/k', 'dfs.keytab': '/k' }).doubts).toEqual([
      expect.stringContaining('--define dfs.keytab had no effect'),
    ]);
  });

  test("YARN's default keytab is noted", () => {
    expect(readFiles({ yarn: YARN }).doubts).toEqual([expect.stringContaining('/etc/krb5.keytab')]);
  });
});

describe('of two nameservices', () => {
  const TWO = { 'dfs.nameservices': 'away,home', ...nameNodes('away') };
  const journal = (host, id) => `qjournal://${host}1:8485;${host}2:8485/${id}`;
  const USUAL = { 'fs.defaultFS': 'hdfs://home' };

  test.each([
    ['its id', { 'dfs.nameservice.id': 'home' }],
    ['its id under the old key', { 'dfs.federation.nameservice.id': 'home' }],
    ['the name of its journal', { [EDITS]: journal('j', 'home') }],
    ['its own edits', { [`${EDITS}.home`]: 'file:///filer' }],
    ["its NameNodes' own edits", { [`${EDITS}.home.nn1`]: '/a', [`${EDITS}.home.nn2`]: '/b' }],
    ['the default file system', USUAL],
    ['that under the old key', { 'fs.default.name': 'hdfs://home:8020/', [EDITS]: journal('j', 'edits') }],
    [
      'its edits, though routers are the default',
      { 'fs.defaultFS': 'hdfs://away', [EDITS]: journal('j', 'home') },
    ],
    [
      "its JournalNodes, though the other's were pasted in",
      { ...USUAL, [`${EDITS}.home`]: journal('j', 'home'), [`${EDITS}.away`]: journal('far', 'away') },
    ],
  ])("one is known for this cluster's by %s", (_, settings) => {
    const config = read({ ...TWO, ...settings });
    expect(names(config)).toEqual(['home']);
    expect(config.skipped).toEqual([{ nameservice: 'away', reason: "seems to be another cluster's" }]);
    expect(config.doubts).toEqual([expect.stringContaining('--define dfs.internal.nameservices=')]);
  });

  test.each([
    [
      'they share JournalNodes',
      {
        'dfs.nameservice.id': 'home',
        [`${EDITS}.home`]: journal('j', 'home'),
        [`${EDITS}.away`]: journal('j', 'away'),
      },
    ],
    ['nothing tells them apart', { 'fs.defaultFS': 'viewfs://all' }],
  ])('both are taken, with a note, if %s', (_, settings) => {
    const config = read({ ...TWO, ...settings });
    expect(names(config)).toEqual(['away', 'home']);
    expect(config.doubts).toEqual([expect.stringContaining('away and home')]);
  });

  test('dfs.internal.nameservices settles it', () => {
    const config = read({ ...TWO, ...USUAL }, { 'dfs.internal.nameservices': 'away' });
    expect([names(config), config.doubts]).toEqual([['away'], []]);
    expect(read({ ...TWO, 'dfs.internal.nameservices': 'home,awya' }).doubts).toEqual([
      expect.stringContaining('names awya, which dfs.nameservices does not'),
    ]);
  });
});
