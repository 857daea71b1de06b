import { describe, expect, test } from 'vitest';
import { account, hosts, KINDS, stranger, VIA } from '../../support/addresses.ts';

/** From now on, EC2 describes what is on `from` as being on an interface of the instance `to`, or of none. */
function reattach({ model }, from, to) {
  const call = model.call.bind(model);
  const rename = (key, value) => (key === 'InstanceId' && value === from.instanceId ? to?.instanceId : value);
  model.call = (...request) => JSON.parse(JSON.stringify(call(...request), rename));
}

describe.each([
  ['an Elastic IP', KINDS.elasticIp],
  ['an Elastic IP on a second interface', { ...KINDS.elasticIp, via: VIA }],
  ['a private IP', KINDS.privateIp],
  ['a route', KINDS.route],
])('%s', (_, config) => {
  test("on an interface that is detached from its node is still the node's, and moves", async () => {
    const aws = account(config);
    await aws.move('a');
    reattach(aws, hosts.a, undefined);
    const seen = await aws.locate();
    expect([seen.node, seen.stranger]).toEqual(['a', undefined]);
    aws.calls.length = 0;
    await aws.move('a');
    expect(aws.changes()).toEqual([]);
    await aws.move('b');
    expect(aws.holder()).toBe(hosts.b.instanceId);
  });

  test("on a node's interface that a stranger has attached is left there", async () => {
    const aws = account(config);
    await aws.move('a');
    reattach(aws, hosts.a, stranger);
    await expect(aws.move('b')).rejects.toThrow('outside the group');
  });
});
