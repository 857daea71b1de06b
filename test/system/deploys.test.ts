import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { DynamoDBClient, QueryCommand } from '@aws-sdk/client-dynamodb';
import { expect, onTestFinished, test } from 'vitest';
import { QUARANTINE_GROUP, WATCHER_GROUP } from '../../lib/local/vpc.ts';
import { changesIn, isGuard, watch } from '../support/end-to-end.ts';
import { eventually, GREETER, greeting, instanceId, pair, startCloud } from '../support/local-cloud.ts';

const SUCCESS = { Status: 'SUCCESS' };
const failed = (reason) => ({ Status: 'FAILED', Reason: expect.stringMatching(reason) });
const nodes = (serials) =>
  Object.fromEntries(
    Object.entries(serials).map(([node, serial]) => [
      node,
      { instanceId: instanceId(serial), priority: node === 'a' ? 2 : 1 },
    ]),
  );

/** Sends the setup bundle what CloudFormation would, about a group that the local cloud has created. */
async function cloudFormation(cloud, group) {
  const { tableName, functions } = cloud.stack;
  const client = new DynamoDBClient({ endpoint: cloud.env.AWS_ENDPOINT_URL });
  const { Items } = await client.send(
    new QueryCommand({
      TableName: tableName,
      KeyConditionExpression: 'pk = :pk',
      ExpressionAttributeValues: { ':pk': { S: 'setup-claims' } },
    }),
  );
  client.destroy();
  const claim = Items.map(({ body }) => JSON.parse(body.S)).find((one) => one.group === group);
  let answer;
  const bucket = createServer((request, response) => {
    void json(request).then((sent) => {
      answer = sent;
      response.writeHead(200, { connection: 'close' }).end();
    });
  });
  await once(bucket.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void bucket.close());
  return async (RequestType, changes = {}) => {
    answer = undefined;
    await functions.get(`${tableName}-setup`).invoke({
      RequestType,
      RequestId: randomUUID(),
      PhysicalResourceId: claim.id,
      ResourceType: 'Custom::UnderstudyGroup',
      ResponseURL: `http://127.0.0.1:${bucket.address().port}/`,
      ResourceProperties: {
        Group: group,
        Config: JSON.stringify({ ...claim.deployment.config, ...changes }),
        Document: claim.deployment.document,
        QuarantineGroupId: QUARANTINE_GROUP,
        WatcherGroupId: WATCHER_GROUP,
      },
    });
    return answer;
  };
}

test('a group lives through updates, refusals, a new standby, a deploy in mid-takeover and a destroy', async () => {
  const service = { commands: { promote: `${GREETER} &`, demote: 'true' } };
  const failAfter = { silent: '2s' };
  const cloud = await startCloud({
    db: pair(1, { nodes: nodes({ a: 1, b: 2, c: 3 }), service, failAfter, local: undefined }),
  });
  const db = watch(cloud, 'db');
  const request = await cloudFormation(cloud, 'db');
  const update = (changes) => request('Update', changes);
  const { epoch } = await db.untilSteady('a');
  const server = await eventually(() => greeting(cloud.addresses.db));
  const changesAtRest = changesIn(cloud.calls.recent.list()).length;

  // A change of probe and timing, its rollback, and changes that would lose track of the active.
  expect(await update({ health: { tcp: { port: 80 } }, probeEvery: '100ms' })).toMatchObject(SUCCESS);
  await db.untilSteady('a');
  expect(await update({})).toMatchObject(SUCCESS);
  expect(await update({ nodes: nodes({ b: 2, c: 3 }), firstActive: 'b' })).toMatchObject(
    failed(/a .* is the active.*understudy switchover db/),
  );
  expect(await update({ nodes: nodes({ a: 2, b: 1, c: 3 }) })).toMatchObject(
    failed(/cannot become b.*deploy once without it/),
  );

  // The standby gets another instance.
  const replaced = { nodes: nodes({ a: 1, b: 3 }) };
  expect(await update({ nodes: nodes({ a: 1, b: 2 }) })).toMatchObject(SUCCESS);
  expect(await update({ nodes: nodes({ a: 3, b: 2 }) })).toMatchObject(failed(/is the active/));
  expect(await update(replaced)).toMatchObject(SUCCESS);
  await db.until({ active: 'a', epoch, nodes: { b: { instanceId: instanceId(3), ready: true } } });
  expect(await greeting(cloud.addresses.db, 30_000)).toEqual(server);
  expect(
    changesIn(cloud.calls.recent.list())
      .slice(changesAtRest)
      .filter(({ action }) => !action.includes('SecurityGroupIngress')),
  ).toEqual([]);

  // The deploys land while the promotion is on its way.
  const deployed = new Promise((resolve) => {
    const remove = cloud.calls.intercept(async (call, proceed) => {
      if (!isGuard('promote')(call)) return proceed();
      remove();
      const reply = await proceed();
      resolve(await update({ ...replaced, probeEvery: '100ms' }));
      return reply;
    });
  });
  await cloud.fault('db', 'a', 'host-loss');
  expect(await deployed).toMatchObject(SUCCESS);
  await db.until({ active: 'b', takeover: null });
  const successor = await eventually(() => greeting(cloud.addresses.db));

  expect(await request('Delete')).toMatchObject(
    failed(
      /b is left active.*a \(i-0+1\) is left fenced.*modify-network-interface-attribute.*repeat this command/,
    ),
  );
  expect(await request('Delete')).toMatchObject(SUCCESS);
  expect(await db.status()).toBeUndefined();
  expect(await greeting(cloud.addresses.db, 30_000)).toEqual(successor);
}, 120_000);
