import { beforeAll, expect, test } from 'vitest';
import {
  cloudFormation,
  FEW,
  made,
  PICKS,
  placesIn,
  placesOf,
  running,
  threeSizes,
} from '../support/cdk/cloudformation.ts';
import { SHARED } from '../support/cdk/setup-harness.ts';

let templates;
beforeAll(() => void (templates = threeSizes()));

// CloudFormation promises no order between nested stacks as they clean up.
test("a rollback that deletes the new documents first leaves no moved group's spec naming one", async () => {
  const { two: before, three: after } = templates;
  const stack = await running(PICKS['groups first'], before, Object.keys(placesIn(before)));
  await stack.update(after, Object.keys(placesIn(after)).length - 1);
  await stack.update(before);
  await stack.cleanUp(before, after, { isSooner: (logicalId) => /Documents\w+\//.test(logicalId) });
  expect(await placesOf(stack)).toEqual(placesIn(before));
});

test.each([
  ['removing a group', () => made(FEW - 1), FEW - 1],
  ['deleting the stack', () => ({ Resources: {} }), 0],
])(
  '%s ends it, although CloudFormation once gave up on deleting a resource of its',
  async (_, make, left) => {
    const { few, two } = templates;
    const stack = await cloudFormation(PICKS['groups last']);
    await stack.update(two);
    await stack.update(few);
    const isAbandoned = (logicalId) => logicalId.includes(`Groupsg${FEW}Deployment`);
    await stack.cleanUp(few, two, { isAbandoned });

    const last = make();
    await stack.update(last);
    await stack.cleanUp(last, few);
    expect(await placesOf(stack)).toEqual(placesIn(last));
    expect(await stack.aws.ports.store.list('setup-claims')).toHaveLength(left);
    expect(stack.aws.openPorts(SHARED)).toEqual(left > 0 ? [5432] : []);
  },
);
