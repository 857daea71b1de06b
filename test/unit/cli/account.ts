import { onTestFinished } from 'vitest';
import { systemClock, systemRandom } from '../../../lib/base/time.ts';
import { Calls } from '../../../lib/local/endpoint/calls.ts';
import { startEndpoint } from '../../../lib/local/endpoint/endpoint.ts';
import { CloudModel } from '../../../lib/local/model/api/cloud.ts';
import { setEnv } from '../../support/cli.ts';

export const id = (prefix, digits) => `${prefix}-${digits.padStart(17, '0')}`;
export const VPC = id('vpc', '1');
export const [A, B] = [id('i', 'a'), id('i', 'b')];
export const EIP = id('eipalloc', '1');

/** The local cloud's EC2, with instances A and B in public subnets of zones a and b, and an Elastic IP on A. */
export async function account() {
  const model = new CloudModel(systemClock, systemRandom, { powerOff() {} }, { staleReadChance: 0 });
  const calls = new Calls();
  const refusals = new Map();
  const endpoint = await startEndpoint(calls, {
    ec2(action, input) {
      actions.push(action);
      if (refusals.has(action)) throw refusals.get(action);
      return model.call('ec2', action, input);
    },
  });
  const actions = [];
  onTestFinished(() => {
    endpoint.close();
    model.close();
  });
  const none = '/nonexistent/understudy';
  setEnv({
    AWS_ENDPOINT_URL: endpoint.url,
    AWS_CONFIG_FILE: none,
    AWS_SHARED_CREDENTIALS_FILE: none,
    AWS_PROFILE: undefined,
  });
  const { ec2 } = model;

  function subnet(digits, zone, exit, vpcId = VPC) {
    ec2.layout.subnets.set(id('subnet', digits), { vpcId, zone: `us-east-1${zone}` });
    ec2.routeTables.add(id('rtb', digits), { vpcId, subnetIds: [id('subnet', digits)] });
    if (exit) ec2.routeTables.set(id('rtb', digits), '0.0.0.0/0', exit);
  }
  function instance(digit, vpcId = VPC) {
    const eni = { interfaceId: id('eni', digit), privateIp: `10.0.0.${parseInt(digit, 16)}`, groups: [] };
    ec2.fleet.add({ instanceId: id('i', digit), zone: `us-east-1${digit}`, vpcId, interfaces: [eni] });
  }
  function elasticIp(digit, holder) {
    ec2.elasticIps.add(id('eipalloc', digit), `203.0.113.${digit}`);
    if (holder)
      model.addresses.place({ elasticIp: id('eipalloc', digit) }, ec2.fleet.instance(holder).interfaces[0]);
  }
  for (const zone of ['a', 'b']) {
    subnet(`${zone}0`, zone, 'igw-1');
    instance(zone);
  }
  elasticIp('1', A);
  return { ec2, actions, refusals, subnet, instance, elasticIp, close: () => endpoint.close() };
}
