/** Makes in moto each type of resource that Understudy's functions look at, and returns its attributes. */

const ALL_TRAFFIC = { IpProtocol: '-1', CidrIp: '0.0.0.0/0' };

export const RESOURCES = {
  async 'AWS::DynamoDB::Table'({ dynamodb }, properties, TableName) {
    await dynamodb.createTable({ TableName, ...properties });
    return { Ref: TableName };
  },

  async 'AWS::SNS::Topic'({ sns }, _, Name) {
    return { Ref: (await sns.createTopic({ Name })).TopicArn };
  },

  async 'AWS::EC2::SecurityGroup'({ ec2 }, properties, logicalId) {
    const { VpcId, GroupName = logicalId, GroupDescription: Description } = properties;
    const { SecurityGroupIngress: ingress, SecurityGroupEgress: egress } = properties;
    const { GroupId } = await ec2.createSecurityGroup({ VpcId, GroupName, Description });
    const rules = (list) => ({ GroupId, IpPermissions: list.map(permission) });
    if (ingress) await ec2.authorizeSecurityGroupIngress(rules(ingress));
    if (egress) {
      await ec2.revokeSecurityGroupEgress(rules([ALL_TRAFFIC]));
      await ec2.authorizeSecurityGroupEgress(rules(egress));
    }
    return { Ref: GroupId, GroupId };
  },

  async 'AWS::EC2::VPCEndpoint'({ ec2 }, { Tags, ...properties }) {
    const TagSpecifications = [{ ResourceType: 'vpc-endpoint', Tags }];
    const { VpcEndpoint } = await ec2.createVpcEndpoint({ ...properties, TagSpecifications });
    return { Ref: VpcEndpoint.VpcEndpointId };
  },
};

function permission({ IpProtocol, FromPort, ToPort, CidrIp, Description }) {
  return { IpProtocol, FromPort, ToPort, IpRanges: [{ CidrIp, Description }] };
}
