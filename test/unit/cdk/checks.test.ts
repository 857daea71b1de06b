import { expect, test } from 'vitest';
import { Probe } from '../../../lib/cdk/index.ts';
import { RESPONDER_PORT } from '../../../lib/guard/checks.ts';
import { functionWith, id, ofType, permissionsOf, withController } from '../../support/cdk/harness.ts';
import { account, deployed, group, QUARANTINE, SHARED } from '../../support/cdk/setup-harness.ts';

test.each([
  ['a command probe', { health: Probe.command('pgrep haproxy') }, ['pgrep haproxy', 'ListenStream']],
  ['hooks', { hooks: { gained: 'announce-it' } }, ['announce-it']],
  ['neither', {}, undefined],
])('a group without a service, and with %s, has SSM only if it needs it', (_, props, texts) => {
  const { group: add, template } = withController();
  add('nat', 1, { service: undefined, ...props });
  const made = template();
  const held = ofType(made, 'AWS::SSM::Document').map(({ Content }) =>
    ['pgrep haproxy', 'announce-it', 'ListenStream'].filter((text) => JSON.stringify(Content).includes(text)),
  );
  expect(held).toEqual(texts ? [texts] : []);
  const [watcher] = functionWith(made, { UNDERSTUDY_WATCHER: true });
  expect('ssm:SendCommand' in permissionsOf(made, watcher)).toBe(texts !== undefined);
  expect(ofType(made, 'Custom::UnderstudyNetwork')[0].Needs.includes('ssm')).toBe(texts !== undefined);
  const [{ WatcherSubnetIds = [] }] = ofType(made, 'Custom::UnderstudyGroup');
  expect(WatcherSubnetIds.includes(id('subnet', 1))).toBe('health' in props);
});

test("a deploy opens the responder's port, and records the watchers' ranges", async () => {
  const aws = await account();
  const WatcherSubnetIds = [1, 2].map((number) => {
    const subnet = { vpcId: id('vpc', 1), zone: `zone-${number}`, range: `10.0.${number}.0/24` };
    aws.ec2.layout.subnets.set(id('subnet', number), subnet);
    return id('subnet', number);
  });
  const properties = group('db', [1, 2], 80, { health: { command: 'pgrep db' } });
  expect(await aws.create({ ...properties, WatcherSubnetIds })).toMatchObject({ Status: 'SUCCESS' });
  expect([SHARED, QUARANTINE].map(aws.openPorts)).toEqual([[RESPONDER_PORT], [RESPONDER_PORT]]);
  expect((await deployed(aws, 'db')).watcherRanges).toEqual(['10.0.1.0/24', '10.0.2.0/24']);
});
