/** Reads a synthesized stack and its nested stacks as CloudFormation would deploy them. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { vi } from 'vitest';
import { ConfigStack } from '../../../lib/cdk/config-stack.ts';
import { flatten } from './flatten.ts';
import { evaluate, id } from './harness.ts';

export function fromConfigs(configs, settings = {}) {
  vi.stubEnv('CDK_VALIDATION', 'false');
  const context = { 'aws:cdk:disable-asset-staging': true };
  const groups = Object.fromEntries(Object.entries(configs).map(([name, config]) => [name, { config }]));
  const file = { name: 'prod', vpcId: id('vpc', 1), subnetIds: [1, 2].map((n) => id('subnet', n)), groups };
  return read(new ConfigStack(new App({ context, stackTraces: false }), { ...file, ...settings }));
}

/** `flat` is one template of all resources, and `texts` has each template as it is written. */
export function read(stack) {
  const { directory } = App.of(stack).synth();
  const textOf = ({ templateFile }) => readFileSync(join(directory, templateFile), 'utf8');
  const nested = stack.node.findAll().filter((one) => one.nestedStackParent === stack);
  const texts = [stack, ...nested].map(textOf);
  const [root, ...templates] = texts.map((text) => JSON.parse(text));
  const names = nested.map(({ nestedStackResource }) => stack.getLogicalId(nestedStackResource));
  return { flat: flatten(root, Object.fromEntries(names.map((name, at) => [name, templates[at]]))), texts };
}

/** An order in which CloudFormation may work. It promises no more than the dependencies, so `pick` chooses. */
export function inOrder({ Resources }, pick) {
  const done = new Set();
  const ids = Object.keys(Resources);
  while (done.size < ids.length) {
    const ready = ids.filter(
      (one) => !done.has(one) && Resources[one].after.every((other) => done.has(other)),
    );
    if (ready.length === 0) throw new Error('The dependencies have a cycle.');
    done.add(pick(ready));
  }
  return [...done];
}

/** Each shard's watchers, and the policies of their role. */
export function shardsOf(template, interfaces = 1) {
  const all = Object.entries(template.Resources);
  const shards = new Map();
  for (const [logicalId, { Properties = {} }] of all) {
    const { UNDERSTUDY_WATCHER: name, UNDERSTUDY_SHARD: shard = 0 } = Properties.Environment?.Variables ?? {};
    if (!name) continue;
    const [role] = Properties.Role['Fn::GetAtt'];
    const attached = (type) =>
      all
        .filter(([, one]) => one.Type === type && one.Properties.Roles.some(({ Ref }) => Ref === role))
        .map(([, one]) => JSON.stringify(evaluate(template, one.Properties.PolicyDocument, interfaces)));
    const known = shards.get(Number(shard)) ?? {
      watchers: [],
      managed: attached('AWS::IAM::ManagedPolicy'),
      inline: attached('AWS::IAM::Policy'),
    };
    known.watchers.push({ logicalId, name, memoryMb: Properties.MemorySize });
    shards.set(Number(shard), known);
  }
  return shards;
}

/** All that must exist before a resource is made. It is deleted before any of them. */
export function awaited({ Resources }, logicalId) {
  const all = new Set(Resources[logicalId].after);
  for (const one of all) for (const earlier of Resources[one].after) all.add(earlier);
  return [...all];
}
