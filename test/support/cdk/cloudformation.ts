/** Deploys templates in turn, with rollbacks and cleanups. */
import { expect } from 'vitest';
import { MemoryTable } from '../../../lib/elector/memory-table.ts';
import { keys } from '../../../lib/store/table.ts';
import { fromConfigs, inOrder, shardsOf } from './assembly.ts';
import { fleet, member } from './fleet.ts';
import { evaluate, id, ofType } from './harness.ts';
import { account, editState, QUARANTINE, SHARED, stateOf, WATCHERS } from './setup-harness.ts';

const GROUP = 'Custom::UnderstudyGroup';
/** The resources that read or write specs and claims. */
const SERVED = [GROUP, 'Custom::UnderstudyGroupList', 'Custom::UnderstudyDocumentUse'];
/** Groups of nine nodes fill shards soon: 9 stay in the controller's stack, 19 need two shards, and 26 three. */
const NODES = 9;
export const FEW = 9;
export const made = (count, unit = 'db') =>
  fromConfigs(fleet(count, (number) => member(number, { service: { systemd: [unit] } }, NODES))).flat;

export const threeSizes = () => ({ few: made(FEW), two: made(19), three: made(26, 'renamed') });

const isGroup = (one) => one.includes('Deployment');
export const PICKS = {
  'groups first': (ready) => ready.find(isGroup) ?? ready.at(-1),
  'groups last': (ready) => ready.find((one) => !isGroup(one)) ?? ready[0],
};

/** CloudFormation, as far as it promises an order, with the real handler behind the groups' resources. */
export async function cloudFormation(pick) {
  const aws = await account(new MemoryTable());
  for (let number = 10; number < 270; number++) {
    const interfaces = [
      { interfaceId: id('eni', number), privateIp: `10.1.${number >> 8}.${number % 256}`, groups: [SHARED] },
    ];
    aws.launch(number, { interfaces });
  }
  const live = { Resources: {} };
  const physical = new Map();
  const send = (RequestType, logicalId) => {
    const { Type, Properties } = live.Resources[logicalId];
    const { Shard, ...given } = evaluate(live, Properties);
    const groups = { QuarantineGroupId: QUARANTINE, WatcherGroupId: WATCHERS };
    return aws.request({
      RequestType,
      ResourceType: Type,
      PhysicalResourceId: physical.get(logicalId),
      ResourceProperties: { ...given, ...groups, Shard: Shard?.toString() },
    });
  };
  const stack = { aws, live, afterEachStep: async () => {}, update, cleanUp };

  /** Creates and updates. Stops short, as after a failure, once `limit` groups' resources are done. */
  async function update(template, limit = Infinity) {
    let left = limit;
    for (const logicalId of inOrder(template, pick)) {
      const resource = template.Resources[logicalId];
      const isSame =
        JSON.stringify(live.Resources[logicalId]?.Properties) === JSON.stringify(resource.Properties);
      live.Resources[logicalId] = resource;
      if (isSame) continue;
      if (SERVED.includes(resource.Type)) {
        const answer = await send(physical.has(logicalId) ? 'Update' : 'Create', logicalId);
        expect(answer).toMatchObject({ Status: 'SUCCESS' });
        physical.set(logicalId, answer.PhysicalResourceId);
      }
      if (resource.Type === GROUP) left--;
      await stack.afterEachStep();
      if (left === 0) return;
    }
  }

  /** Deletes what `template` lacks, in the reverse of an order in which `former` could be made. */
  async function cleanUp(template, former, { isSooner = () => false, isAbandoned = () => false } = {}) {
    const order = inOrder(former, pick).reverse();
    for (const logicalId of new Set([...order.filter(isSooner), ...order])) {
      if (logicalId in template.Resources || !(logicalId in live.Resources)) continue;
      if (physical.has(logicalId) && !isAbandoned(logicalId))
        expect(await send('Delete', logicalId)).toMatchObject({ Status: 'SUCCESS' });
      physical.delete(logicalId);
      delete live.Resources[logicalId];
      await stack.afterEachStep();
    }
  }
  return stack;
}

async function expectServed({ aws, live }, groups) {
  const shards = shardsOf(live);
  const documents = ofType(live, 'AWS::SSM::Document').map(({ Name }) => Name);
  const scheduled = ofType(live, 'AWS::Scheduler::Schedule').map(({ Target }) => evaluate(live, Target.Arn));
  for (const group of groups) {
    const { shard = 0, document, hosts } = (await aws.table.read(keys.spec(group))).value;
    const { watchers, managed, inline } = shards.get(shard);
    const granted = [...managed, ...inline].join();
    const { breadcrumb, operator } = await stateOf(aws, group);
    expect({
      group,
      watchers: watchers.filter(({ logicalId }) => scheduled.includes(logicalId)).length,
      hasDocument: documents.includes(document),
      ungranted: [document, hosts.n0.instanceId, hosts.n0.interfaceId, 'ssm:GetCommandInvocation'].filter(
        (one) => !granted.includes(one),
      ),
      state: [breadcrumb.epoch, breadcrumb.active?.node, operator.released],
    }).toEqual({ group, watchers: 2, hasDocument: true, ungranted: [], state: [7, 'n0', undefined] });
  }
  expect([aws.openPorts(SHARED), aws.openPorts(QUARANTINE)]).toEqual([[5432], [5432]]);
  expect(Math.max(...[...shards.values()].map(({ managed }) => managed.length))).toBeLessThanOrEqual(20);
}

export async function placesOf({ aws }) {
  const specs = await aws.table.listDeployments();
  return Object.fromEntries(specs.map(({ key, value }) => [key.sort, value.shard ?? 0]));
}

export const placesIn = (template) =>
  Object.fromEntries(ofType(template, GROUP).map(({ Group, Shard = 0 }) => [Group, Shard]));

/** Deploys `template`, gives its groups an active and a terminated standby, and from then on checks `kept`. */
export async function running(pick, template, kept) {
  const stack = await cloudFormation(pick);
  await stack.update(template);
  for (const group of kept) {
    const number = 10 * Number(group.slice(1));
    await editState(stack.aws, group, ({ breadcrumb }) => {
      Object.assign(breadcrumb, {
        epoch: 7,
        active: { node: 'n0', instanceId: id('i', number), since: 0, epoch: 7 },
      });
    });
    const { fleet: instances } = stack.aws.ec2;
    instances.terminate(instances.instance(id('i', number + 1)));
  }
  stack.afterEachStep = () => expectServed(stack, kept);
  return stack;
}
