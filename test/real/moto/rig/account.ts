/** What a user has before Understudy, made in moto. */
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

export const PORT = 8080;

const RANGE = '10.0.0.0/16';
const GREETER = fileURLToPath(new URL('../../../support/greeter.js', import.meta.url));

/** A VPC with nodes a and b in a public subnet, and a private subnet in each of two zones. */
export async function createAccount(moto, { hasNat = true } = {}) {
  const { ec2 } = moto;
  const { VpcId } = (await ec2.createVpc({ CidrBlock: RANGE })).Vpc;
  await ec2.modifyVpcAttribute({ VpcId, EnableDnsHostnames: { Value: true } });
  const allocate = async () => (await ec2.allocateAddress({ Domain: 'vpc' })).AllocationId;

  async function subnet(CidrBlock, AvailabilityZone) {
    return (await ec2.createSubnet({ VpcId, CidrBlock, AvailabilityZone })).Subnet.SubnetId;
  }
  async function routeTable(subnetIds, wayOut) {
    const { RouteTableId } = (await ec2.createRouteTable({ VpcId })).RouteTable;
    if (wayOut) await ec2.createRoute({ RouteTableId, DestinationCidrBlock: '0.0.0.0/0', ...wayOut });
    for (const SubnetId of subnetIds) await ec2.associateRouteTable({ RouteTableId, SubnetId });
    return RouteTableId;
  }

  const SubnetId = await subnet('10.0.1.0/24', 'us-east-1a');
  const { InternetGatewayId } = (await ec2.createInternetGateway({})).InternetGateway;
  await ec2.attachInternetGateway({ VpcId, InternetGatewayId });
  await routeTable([SubnetId], { GatewayId: InternetGatewayId });

  const subnetIds = [await subnet('10.0.2.0/24', 'us-east-1a'), await subnet('10.0.3.0/24', 'us-east-1b')];
  const nat = hasNat && (await ec2.createNatGateway({ SubnetId, AllocationId: await allocate() })).NatGateway;
  const routeTableId = await routeTable(subnetIds, nat && { NatGatewayId: nat.NatGatewayId });

  const { GroupId } = await ec2.createSecurityGroup({ VpcId, GroupName: 'nodes', Description: 'The nodes' });
  async function launch(ip) {
    const { Instances } = await ec2.runInstances({
      ImageId: 'ami-12c6146b',
      InstanceType: 't3.small',
      MinCount: 1,
      MaxCount: 1,
      SubnetId,
      PrivateIpAddress: ip,
      SecurityGroupIds: [GroupId],
    });
    const [{ InstanceId, NetworkInterfaces }] = Instances;
    return { ip, instanceId: InstanceId, interfaceId: NetworkInterfaces[0].NetworkInterfaceId };
  }
  const nodes = { a: await launch('10.0.1.10'), b: await launch('10.0.1.11') };
  const allocationId = await allocate();
  await ec2.associateAddress({ AllocationId: allocationId, InstanceId: nodes.a.instanceId });

  // Gap: moto's instances run nothing. Here each is an address on the loopback interface, for a service to listen on.
  await moto.namespace.run(`ip route add local ${RANGE} dev lo`);
  return {
    vpcId: VpcId,
    subnetIds,
    routeTableId,
    securityGroupId: GroupId,
    /** An Elastic IP, which a has. */
    allocationId,
    nodes,
    /** Starts a node's service, and returns what kills it. */
    startService(node) {
      const service = moto.start(process.execPath, [GREETER], { HOST: nodes[node].ip, PORT: String(PORT) });
      return () => service.kill('SIGKILL') && once(service, 'exit');
    },
    /** An understudy.yaml with one group, main. */
    config: (group = {}, controller = {}) => ({
      name: 'prod',
      vpcId: VpcId,
      subnetIds,
      groups: {
        main: {
          nodes: { a: { instanceId: nodes.a.instanceId }, b: { instanceId: nodes.b.instanceId } },
          health: { http: { port: PORT } },
          addresses: [{ elasticIp: allocationId }],
          ...group,
        },
      },
      ...controller,
    }),
  };
}
