import { expect, test } from 'vitest';
import { FenceMethod, Probe, Service } from '../../../lib/cdk/index.ts';
import { arn, evaluate, ofType, withController } from '../../support/cdk/harness.ts';

test('a set, a fencing command and followers reach the documents and the policy', () => {
  const { group, template } = withController();
  group('head', 1, {
    health: undefined,
    service: Service.set(
      { name: 'ambari', health: Probe.http(8080), start: 'up-now', stop: 'down-now', running: 'is-it-up' },
      { name: 'livy', health: Probe.tcp(8998), systemd: 'livy' },
    ),
    fencing: { methods: [FenceMethod.DEMOTE, FenceMethod.COMMAND], command: 'fence-it' },
    followers: { tag: { key: 'role', value: 'worker' }, hostname: 'head', command: 'tell-agent' },
  });
  const made = template();
  const [own, theirs] = ofType(made, 'AWS::SSM::Document');
  const holds = ({ Content }) =>
    ['up-now', 'fence-it', 'tell-agent'].filter((text) => JSON.stringify(Content).includes(text));
  expect([holds(own), holds(theirs)]).toEqual([['up-now', 'fence-it'], ['tell-agent']]);

  const statements = ofType(made, 'AWS::IAM::ManagedPolicy').flatMap(
    ({ PolicyDocument }) => evaluate(made, PolicyDocument).Statement,
  );
  expect(statements.filter(({ Resource }) => Resource.includes(arn('instance/*')))).toEqual([
    {
      Effect: 'Allow',
      Action: ['ssm:SendCommand'],
      Resource: [arn('instance/*')],
      Condition: { StringEquals: { 'ssm:resourceTag/role': 'worker' } },
    },
  ]);
  expect(statements.flatMap(({ Resource }) => Resource)).toContain(arn(`document/${theirs.Name}`, 'ssm'));
});
