import { User } from 'aws-cdk-lib/aws-iam';
import { expect, test } from 'vitest';
import { StateStore } from '../../../lib/elector/index.ts';
import { ofType, withController } from '../../support/cdk/harness.ts';
import { allowedBy } from '../../support/permissions/policy.ts';
import { GROUP, World } from './world.ts';

test("grantElect permits all that an elector, its state store and --once do, and no other group's items", async () => {
  const { stack, controller, template } = withController();
  controller.grantElect(new User(stack, 'Elector'), GROUP);
  const policy = ofType(template(), 'AWS::IAM::Policy').find(({ Users }) => Users);
  const statements = policy.PolicyDocument.Statement.map((statement) => ({
    ...statement,
    Resource: 'table',
  }));
  const isDenied = ({ action, partition }) =>
    allowedBy(statements, {
      action: `dynamodb:${action}`,
      resource: 'table',
      context: { 'dynamodb:LeadingKeys': [partition] },
    }).length === 0;

  const world = new World();
  const [a, b] = [world.node('a'), world.node('b')];
  await world.start(a, b);
  const state = await world.settle(new StateStore(world.process('a')).open(a.terms[0]));
  // Enough for a compaction, which deletes.
  for (let round = 0; round < 8; round++) await world.settle(state.put('key', 'x'.repeat(40_000)));
  await world.pass(30_000);
  a.clock.kill();
  await world.until(() => b.terms.length > 0);
  await world.settle(new StateStore(world.process('b')).open(b.terms[0]));
  await world.settle(b.elector.quit());
  expect(await world.settle(world.once('c', 'today'))).toBe(true);
  await world.settle(b.elector.retire());

  expect(world.calls.filter(isDenied)).toEqual([]);
  expect(new Set(world.calls.map(({ action }) => `dynamodb:${String(action)}`))).toEqual(
    new Set(statements[0].Action),
  );
  const others = ['elector#other', `group#${GROUP}`, 'sessions'];
  expect(others.filter((partition) => !isDenied({ action: 'PutItem', partition }))).toEqual([]);
});
