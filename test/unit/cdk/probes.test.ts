import { expect, test } from 'vitest';
import { Probe, Service } from '../../../lib/cdk/index.ts';
import { arn, evaluate, ofType, withController } from '../../support/cdk/harness.ts';

const service = Service.commands({ promote: 'p', demote: 'd' });

function grantsFor(props) {
  const { group, template } = withController();
  group('db', 1, props);
  const made = template();
  const statements = ['ManagedPolicy', 'Policy']
    .flatMap((type) => ofType(made, `AWS::IAM::${type}`))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
  const granting = (action) => statements.filter(({ Action }) => [Action].flat().includes(action));
  return {
    parameters: granting('ssm:GetParameter')
      .flatMap(({ Resource }) => evaluate(made, Resource))
      .filter((resource) => resource.includes(':parameter/')),
    keys: granting('kms:Decrypt').map(({ Condition }) =>
      evaluate(made, Condition.StringEquals['kms:ViaService']),
    ),
  };
}

test('the watchers may read the parameters that the probes name, and use a key only through SSM', () => {
  const password = { parameter: '/db/probe' };
  const probes = {
    health: Probe.redis({ password, tls: { serverName: 'db.example.com' } }),
    role: Probe.mysql({ password, query: 'SELECT 1' }),
    ready: Probe.http(80, {
      headers: { Authorization: { parameter: 'token' } },
      status: [200],
      bodyContains: 'up',
    }),
    position: Probe.postgres({ password: { parameter: '/db/other' }, query: 'SELECT 1' }),
  };
  expect(grantsFor({ service, ...probes })).toEqual({
    parameters: ['db/probe', 'token', 'db/other'].map((name) => arn(`parameter/${name}`, 'ssm')),
    keys: ['ssm.ap-southeast-1.amazonaws.com'],
  });
  expect(grantsFor({ health: Probe.redis() })).toEqual({ parameters: [], keys: [] });
});

test('a literal password is refused without being repeated', () => {
  expect(() => grantsFor({ health: Probe.redis({ password: 'hunter2' }) })).toThrow(
    /^(?!.*hunter2).*health\.redis\.password: a secret may not be written here/s,
  );
});
