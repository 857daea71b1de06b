import { expect } from 'vitest';
import { shardsOf } from './assembly.ts';
import { evaluate, id, ofType } from './harness.ts';

/** Group `number` has the instances from 10 × number on, and the address of its own number. */
export function member(number, more = {}, nodes = 2) {
  const node = (index) => [`n${index}`, { instanceId: id('i', 10 * number + index) }];
  return {
    nodes: Object.fromEntries(Array.from({ length: nodes }, (_, index) => node(index))),
    health: { tcp: { port: 5432 } },
    service: { systemd: ['db'] },
    addresses: [{ elasticIp: id('eipalloc', number) }],
    ...more,
  };
}

export function fleet(count, make = (number) => member(number)) {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`g${index + 1}`, make(index + 1)]));
}

/** Every limit of AWS that a template shows, with four interfaces on each node, and that each group is served. */
export function expectDeployable({ flat, texts }, count) {
  expect(Object.keys(flat.Resources).length).toBeLessThanOrEqual(2500);
  for (const text of texts) {
    const { Resources, Parameters = {}, Outputs = {} } = JSON.parse(text);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1_000_000);
    expect(Object.keys(Resources).length).toBeLessThanOrEqual(500);
    expect(Math.max(Object.keys(Parameters).length, Object.keys(Outputs).length)).toBeLessThanOrEqual(200);
  }
  for (const { logicalId } of ofType(flat, 'Custom::UnderstudyInterfaces'))
    expect(evaluate(flat, { 'Fn::GetAtt': [logicalId, 'Arns'] }, 4).length).toBeLessThanOrEqual(3400);

  const shards = shardsOf(flat, 4);
  const names = [...shards.values()].flatMap(({ watchers }) => watchers.map(({ name }) => name));
  expect(new Set(names).size).toBe(names.length);
  const alarmed = ofType(flat, 'AWS::CloudWatch::Alarm')
    .filter(({ TreatMissingData }) => TreatMissingData === 'breaching')
    .map(({ Dimensions }) => Dimensions.find(({ Name }) => Name === 'watcher').Value);
  expect(new Set(alarmed)).toEqual(new Set(names));
  for (const { managed } of shards.values()) {
    expect(managed.length).toBeLessThanOrEqual(9);
    for (const policy of managed) expect(policy.length).toBeLessThanOrEqual(6144);
  }

  const documents = ofType(flat, 'AWS::SSM::Document').map(({ Name }) => Name);
  const groups = ofType(flat, 'Custom::UnderstudyGroup').map((one) => evaluate(flat, one.Properties));
  expect(new Set(groups.map(({ Group }) => Group)).size).toBe(count);
  for (const { Group, Config, Document, FollowerDocument, Shard = 0 } of groups) {
    const own = [Document, FollowerDocument].filter(Boolean);
    const granted = shards.get(Shard).managed.join();
    const needed = [...Config.match(/\b(i|eipalloc|rtb)-\d{17}/g), ...own];
    expect(
      needed.filter((one) => !granted.includes(one)),
      Group,
    ).toEqual([]);
    expect(own.filter((one) => !documents.includes(one))).toEqual([]);
  }
}
