import { expect, test } from 'vitest';
import { controller, group, node, progress, status, understudy } from '../../support/cli.ts';

function daemons(kind, prefix, states, { nameservice, ...changes } = {}) {
  const nodes = Object.entries({ a: states[0], b: states[1] }).map(([name, state], index) => [
    name,
    { id: `${prefix}${index + 1}`, address: `head${index + 1}:8020`, state },
  ]);
  return group({ hadoop: { kind, nameservice, nodes: Object.fromEntries(nodes) }, ...changes });
}

const sales = (states = ['active', 'standby'], changes = {}) =>
  daemons('hdfs', 'nn', states, { nameservice: 'sales.eu', ...changes });
const yarn = daemons('yarn', 'rm', ['standby', 'active'], { active: 'b' });
const crashed = sales([null, 'standby'], {
  nodes: { a: node('a', { health: 'not-responding' }), b: node('b') },
});

async function run(line, groups = { sales: sales(), yarn, ledger: group() }, script = {}) {
  const { requests } = await controller({ status: [status(groups)], ...script });
  return { ...(await understudy(line)), wishes: requests().map(({ wish }) => wish) };
}

test.each([
  ['haadmin -getServiceState nn1', 'active\n'],
  ['haadmin -ns sales.eu -getServiceState nn2', 'standby\n'],
  [
    '--controller prod haadmin -Dipc.client.connect.timeout=1 -ns sales -getServiceState nn2 --yes',
    'standby\n',
  ],
  ['haadmin -getServiceState rm2', 'active\n'],
  [
    'rmadmin -getAllServiceState',
    `${'head1:8020'.padEnd(50)} standby   \n${'head2:8020'.padEnd(50)} active    \n`,
  ],
  ['haadmin -checkHealth nn2', ''],
  ['haadmin -transitionToActive nn1', ''],
  ['haadmin -transitionToStandby --forcemanual nn2', ''],
  ['haadmin -failover nn2 nn1', 'Failover to NameNode at head1:8020 successful\n'],
  ['haadmin -help', expect.stringContaining('[-failover [--forcefence] [--forceactive]')],
])('%s changes nothing', async (line, out) => {
  expect(await run(line)).toEqual({ code: 0, out, err: '', wishes: [] });
});

test.each([
  ['-failover nn1 nn2', { verb: 'switchover', to: 'b' }, 'Failover to NameNode at head2:8020 successful\n'],
  [
    '-failover nn1 nn2 -forcefence',
    { verb: 'failover', to: 'b', allowNotReady: false },
    'Failover from nn1 to nn2 successful\n',
  ],
  [
    '-failover --forceactive nn1 nn2',
    { verb: 'failover', to: 'b', allowNotReady: true },
    'Failover from nn1 to nn2 successful\n',
  ],
  ['-transitionToActive --forceactive --forcemanual nn2', { verb: 'switchover', to: 'b' }, ''],
  ['-transitionToStandby nn1', { verb: 'switchover', from: 'a' }, ''],
])('%s asks the watchers, and waits in silence', async (words, wish, out) => {
  const script = {
    request: [progress('pending', 'Fencing a.')],
    progress: [progress('done', 'b is active.')],
  };
  expect(await run(`haadmin ${words}`, undefined, script)).toEqual({ code: 0, out, err: '', wishes: [wish] });
});

test('a daemon that is down is listed, fails its own query, and is fenced by a failover', async () => {
  const all = await run('haadmin -getAllServiceState', { crashed });
  expect(all).toMatchObject({
    code: 0,
    out: expect.stringMatching(/^head1:8020 +Failed to connect: .*\nhead2/),
  });
  for (const query of ['-getServiceState', '-checkHealth'])
    expect(await run(`haadmin ${query} nn1`, { crashed })).toMatchObject({ code: 255, out: '' });
  expect((await run('haadmin -failover nn1 nn2', { crashed })).wishes).toEqual([
    { verb: 'failover', to: 'b' },
  ]);
});

test.each([
  ['', /^Missing command\nUsage: haadmin/],
  ['-ns', /^Missing nameservice ID/],
  ['getServiceState nn1', /^Bad command 'getServiceState'/],
  ['-constructor', /^constructor: Unknown command/],
  ['-getServiceState', /^getServiceState: incorrect number of arguments/],
  ['-failover --force nn1 nn2', /^failover: incorrect arguments/],
  ['-getServiceState nn9', /^Illegal argument: sales has no nn9; it has nn1 and nn2/],
  ['-ns ledger -getAllServiceState', /^Illegal argument: The controller has no hdfs group for ledger/],
  ['-transitionToActive nn2', /^transitionToActive: Node nn1 is already active\n$/],
  ['-transitionToObserver nn2', /leaves observers alone/],
  ['-failover nn1 nn1', /^Failover failed: Can't failover a service to itself/],
])('haadmin %s exits 255', async (words, message) => {
  expect(await run(`haadmin ${words}`)).toEqual({
    code: 255,
    out: '',
    err: expect.stringMatching(message),
    wishes: [],
  });
});

test('a refusal, two nameservices and old news are failures too', async () => {
  const refused = await run('haadmin -failover nn1 nn2', undefined, {
    request: [progress('refused', 'b is drained.')],
  });
  expect(refused).toMatchObject({ code: 255, err: 'Failover failed: b is drained.\n' });
  const two = await run('haadmin -getServiceState nn1', {
    sales: sales(),
    logs: sales(undefined, { nameservice: 'logs' }),
  });
  expect(two).toMatchObject({
    code: 255,
    err: expect.stringContaining('sales.eu and logs with the -ns option'),
  });
  const stale = await run('haadmin -getServiceState nn1', undefined, {
    status: [status({ sales: sales() }, { stale: true })],
  });
  expect(stale).toMatchObject({ code: 255, out: '', err: expect.stringContaining('STALE') });
});
