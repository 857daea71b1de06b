import { expect, test } from 'vitest';
import { loadConfig } from '../../../lib/config/load.ts';
import { guardDocument } from '../../../lib/spec/document.ts';
import { groupSchema } from '../../../lib/spec/rules.ts';

const nodes = { nn1: { instanceId: 'i-0000000a' }, nn2: { instanceId: 'i-0000000b' } };
const kerberos = { principal: 'nn/_HOST@R', keytab: '/etc/nn.keytab', webPort: 9870 };
const hosts = { nn1: 'head1', nn2: 'head2' };
const journal = { hdfs: { sharedEdits: 'journal' } };

test.each([
  [journal, 'address', ['demote']],
  [{ hdfs: { sharedEdits: 'directory' } }, 'inactive', ['demote', 'isolate', 'stop']],
  [{ yarn: {} }, 'inactive', ['demote', 'isolate', 'stop']],
  [{ yarn: { stateStore: 'zookeeper' } }, 'address', ['demote']],
  [{ hbase: {} }, 'address', ['demote', 'isolate', 'stop']],
])('%j is fenced by what its storage guarantees, and may pause for 15 s', (service, require, methods) => {
  expect(groupSchema.parse({ nodes, service })).toMatchObject({
    fencing: { require, methods },
    failAfter: { hung: 15_000 },
  });
});

test('with Kerberos, probes go to the web port', () => {
  const spec = groupSchema.parse({ nodes, service: { yarn: { kerberos, hosts } } });
  expect([spec.health, spec.role, spec.ready].map(({ jmx }) => jmx.port)).toEqual([9870, 9870, 9870]);
});

test.each([
  ['service.hdfs.sharedEdits', /journal/, { service: { hdfs: {} } }],
  ['ready', /remove ready/, { service: journal, ready: { tcp: { port: 1 } } }],
  ['fencing.methods', /remove lease/, { service: journal, fencing: { methods: ['demote', 'lease'] } }],
  ['service.yarn.hosts', /add nn2/, { service: { yarn: { kerberos, hosts: { nn1: 'head1' } } } }],
  ['service.yarn.ids.rm1', /no such node/, { service: { yarn: { ids: { rm1: 'rm.1' } } } }],
  ['service.yarn.ids', /nn2 names two nodes/, { service: { yarn: { ids: { nn1: 'nn2' } } } }],
  ['service.hbase.hosts', /names two nodes/, { service: { hbase: { hosts: { nn1: 'head', nn2: 'head' } } } }],
  ['service.hdfs', /nameservice/, { service: { hdfs: { ...journal.hdfs, kerberos, hosts } } }],
  ['service.hbase.binDir', /absolute/, { service: { hbase: { binDir: 'bin' } } }],
])('a mistake in %s is named, alone', (key, message, settings) => {
  const { issues } = groupSchema.safeParse({ nodes, ...settings }).error;
  expect(issues.map(({ path }) => path.join('.'))).toEqual([key]);
  expect(issues[0].message).toMatch(message);
});

test('each group of the example has a document', () => {
  const { groups } = loadConfig('examples/hadoop/understudy.yaml');
  const scripts = Object.values(groups).map(({ spec }) => JSON.stringify(guardDocument(spec)));
  expect(scripts.map((text) => /start (namenode|resourcemanager|master)/.exec(text)[1])).toEqual([
    'namenode',
    'resourcemanager',
    'master',
  ]);
});
