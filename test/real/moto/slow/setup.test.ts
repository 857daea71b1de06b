/** The setup Lambda, called by the custom resources of a synthesized template. */
import { expect, test } from 'vitest';
import { id } from '../../../support/ids.ts';
import { PORT } from '../rig/account.ts';
import { withMoto } from '../support.ts';

const start = withMoto();

/** Each rule that lets something into a security group, as `PORT from SOURCE`. */
async function entrances({ ec2 }, groupId) {
  const { SecurityGroups } = await ec2.describeSecurityGroups({ GroupIds: [groupId] });
  return SecurityGroups[0].IpPermissions.flatMap(({ FromPort, UserIdGroupPairs, IpRanges }) =>
    [...UserIdGroupPairs, ...IpRanges].map(({ GroupId, CidrIp }) => `${FromPort} from ${GroupId ?? CidrIp}`),
  ).toSorted();
}

/** The groups that the admin Lambda finds in the table. */
async function deployedGroups(moto) {
  const { stdout } = await moto.understudy('status', '--json');
  return Object.keys(JSON.parse(stdout).groups);
}

const networkOf = (stack) => stack.ofType('Custom::UnderstudyNetwork')[0].properties;

test("the probed port is opened, changed and closed, and the user's own rule stays", async () => {
  const { moto, account, stack } = await start();
  const own = { IpProtocol: 'tcp', FromPort: PORT, ToPort: PORT, CidrIp: '10.0.0.0/16' };
  await moto.ec2.authorizeSecurityGroupIngress({ GroupId: account.securityGroupId, ...own });
  const ownRule = `${PORT} from 10.0.0.0/16`;

  await stack.deploy(account.config());
  const { WatcherGroupId, QuarantineGroupId } = networkOf(stack);
  async function expectOpen(...ports) {
    const rules = ports.map((port) => `${port} from ${WatcherGroupId}`);
    expect(await entrances(moto, account.securityGroupId)).toEqual([ownRule, ...rules]);
    expect(await entrances(moto, QuarantineGroupId)).toEqual(rules);
  }
  await expectOpen(PORT);
  expect(await deployedGroups(moto)).toEqual(['main']);

  await stack.deploy(account.config({ health: { tcp: { port: 9090 } } }));
  await expectOpen(9090);

  await stack.destroy();
  await expectOpen();
  expect(await deployedGroups(moto)).toEqual([]);
});

test("the watchers' policy names the nodes' interfaces", async () => {
  const { account, stack } = await start();
  await stack.deploy(account.config());
  const policies = JSON.stringify(stack.ofType('AWS::IAM::ManagedPolicy'));
  expect(new Set(policies.match(/(?<=:network-interface\/)[^"]+/g))).toEqual(
    new Set([account.nodes.a.interfaceId, account.nodes.b.interfaceId]),
  );
});

test('an instance that does not exist fails the deploy, and the rollback leaves no rule', async () => {
  const { moto, account, stack } = await start();
  const nodes = { a: { instanceId: account.nodes.a.instanceId }, b: { instanceId: id('i', 404) } };
  await expect(stack.deploy(account.config({ nodes }))).rejects.toThrow(
    new RegExp(`${id('i', 404)}.* not exist`),
  );
  await stack.destroy();
  expect(await entrances(moto, account.securityGroupId)).toEqual([]);
});

test('subnets with no way to AWS fail the deploy', async () => {
  const { account, stack } = await start({ hasNat: false });
  await expect(stack.deploy(account.config())).rejects.toThrow(
    /no NAT, and no endpoint for dynamodb and ec2/,
  );
  await stack.destroy();
});

test("the template's endpoints go where the watchers are, and let the VPC in", async () => {
  const { moto, account, stack } = await start({ hasNat: false });
  await stack.deploy(account.config({}, { createEndpoints: ['dynamodb', 'ec2'] }));
  const { EndpointGroupId } = networkOf(stack);
  const { VpcEndpoints } = await moto.ec2.describeVpcEndpoints({});
  const endpoint = (service) => VpcEndpoints.find(({ ServiceName }) => ServiceName.endsWith(`.${service}`));
  expect(endpoint('dynamodb').RouteTableIds).toEqual([account.routeTableId]);
  expect(new Set(endpoint('ec2').SubnetIds)).toEqual(new Set(account.subnetIds));
  expect(await entrances(moto, EndpointGroupId)).toEqual(['443 from 10.0.0.0/16']);
});
