import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { onTestFinished, vi } from 'vitest';
import { HOUR, SECOND, systemClock, systemRandom } from '../../../lib/base/time.ts';
import { CloudModel } from '../../../lib/local/model/api/cloud.ts';
import { handleSetup } from '../../../lib/setup/handler.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { keys, Table } from '../../../lib/store/table.ts';
import { id } from '../ids.ts';

export { id };
export const [WATCHERS, QUARANTINE, SHARED, OTHER] = [1, 2, 3, 4].map((number) => id('sg', number));
const VPC = id('vpc', 1);

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

/** It serves every file that this process runs, and ends with the process. */
const tables = Object.assign(dynalite({ createTableMs: 0 }).unref(), { keepAliveTimeout: 0 });
const client = new DynamoDBClient({ endpoint: await listen(tables), maxAttempts: 1 });

async function newStore() {
  const TableName = systemRandom.id();
  const schema = { pk: 'HASH', sk: 'RANGE' } as const;
  await client.send(
    new CreateTableCommand({
      TableName,
      BillingMode: 'PAY_PER_REQUEST',
      AttributeDefinitions: Object.keys(schema).map((AttributeName) => ({
        AttributeName,
        AttributeType: 'S',
      })),
      KeySchema: Object.entries(schema).map(([AttributeName, KeyType]) => ({ AttributeName, KeyType })),
    }),
  );
  const store = new DynamoStore(client, TableName, systemClock, HOUR);
  await vi.waitFor(() => store.list('any'), 30 * SECOND);
  return store;
}

/** Short waits pass at once, and count in full. Long ones never end. */
function hurriedClock() {
  let now = 0;
  return {
    now: () => now,
    wallTime: () => 1_800_000_000_000 + now,
    after(delayMs, callback) {
      if (delayMs > 60 * SECOND) return () => {};
      const due = now + delayMs;
      return systemClock.after(1, () => {
        now = Math.max(now, due);
        callback();
      });
    },
  };
}

/** The account's only hosted zone is Z1. */
async function getHostedZone({ input: { Id } }) {
  if (Id === 'Z1') return { HostedZone: { Id: `/hostedzone/${Id}` } };
  const $metadata = { httpStatusCode: 404 };
  throw Object.assign(new Error(`No hosted zone found with ID: ${Id}`), {
    name: 'NoSuchHostedZone',
    $metadata,
  });
}

/** Instances 1 to 4 share a security group. `intercept` stands between setup and the model of EC2. */
export async function account(givenStore?) {
  const clock = hurriedClock();
  const machines = { powerOff() {}, boot() {}, agentReachable: () => false, runDocument: vi.fn() };
  const cloud = new CloudModel(clock, systemRandom, machines, { staleReadChance: 0 });
  for (const group of [WATCHERS, QUARANTINE, SHARED, OTHER])
    cloud.ec2.securityGroups.add(group, [], { vpcId: VPC });
  cloud.ec2.layout.internetGateways.add(VPC);
  const launch = (number, options = {}) =>
    cloud.ec2.fleet.add({
      instanceId: id('i', number),
      zone: `zone-${number}`,
      vpcId: VPC,
      interfaces: [{ interfaceId: id('eni', number), privateIp: `10.0.0.${number}`, groups: [SHARED] }],
      ...options,
    });
  for (const number of [1, 2, 3, 4]) launch(number);

  const intercept = vi.fn((_action, call) => call());
  const send = async (command) => {
    const action = command.constructor.name.replace(/Command$/, '');
    try {
      return await intercept(action, () => cloud.call('ec2', action, command.input), command.input);
    } catch (error) {
      throw Object.assign(error, { $metadata: { httpStatusCode: error.status } });
    }
  };

  const answers = new Map();
  const statuses: number[] = [];
  const bucket = createServer((request, response) => {
    void json(request).then((answer) => {
      const signed = request.method === 'PUT' && !request.headers['content-type'];
      const status = signed ? (statuses.shift() ?? 200) : 403;
      if (status === 200) answers.set(request.url, answer);
      response.writeHead(status, { connection: 'close' }).end();
    });
  });
  const url = await listen(bucket);
  onTestFinished(() => {
    bucket.close();
    cloud.close();
  });

  const store = givenStore ?? (await newStore());
  const logs: string[] = [];
  const write = (line) => void logs.push(line);
  const ports = {
    clock,
    random: systemRandom,
    store,
    ec2: { send },
    route53: { send: vi.fn(getHostedZone) },
    sns: { send: vi.fn(async () => ({})) },
    audience: { controller: 'prod', topicArn: 'topic' },
    log: { info: write, warn: write, error: write },
  };

  async function request(event, remainingMs = 24 * HOUR) {
    const { RequestId = systemRandom.id() } = event;
    const common = { ResourceType: 'Custom::UnderstudyGroup', StackId: 'stack', LogicalResourceId: 'Group' };
    await handleSetup(
      ports,
      { ...common, RequestId, ResponseURL: `${url}/${RequestId}`, ...event },
      remainingMs,
    );
    return answers.get(`/${RequestId}`);
  }

  return {
    ec2: cloud.ec2,
    hazards: cloud.hazards,
    table: new Table(store, clock, systemRandom),
    ports,
    launch,
    regroup: (number, group) =>
      cloud.ec2.fleet.setGroups(cloud.ec2.fleet.interface(id('eni', number)), [group]),
    intercept,
    statuses,
    logs,
    request,
    create: (ResourceProperties) => request({ RequestType: 'Create', ResourceProperties }),
    update: ({ PhysicalResourceId }, ResourceProperties) =>
      request({ RequestType: 'Update', PhysicalResourceId, ResourceProperties }),
    remove: ({ PhysicalResourceId }) =>
      request({ RequestType: 'Delete', PhysicalResourceId, ResourceProperties: {} }),
    openPorts: (group) =>
      cloud.ec2.securityGroups
        .rules(group)
        .map(({ FromPort = 0 }) => FromPort)
        .sort((a, b) => a - b),
  };
}

export function group(name, instances, port, more = {}) {
  const config = {
    nodes: Object.fromEntries(
      instances.map((number, index) => ['ab'[index], { instanceId: id('i', number) }]),
    ),
    health: { tcp: { port } },
    service: { systemd: [name] },
    ...more,
  };
  return {
    ServiceToken: 'arn',
    Group: name,
    Config: JSON.stringify(config),
    Document: `${name}-document`,
    QuarantineGroupId: QUARANTINE,
    WatcherGroupId: WATCHERS,
  };
}

export async function deployed({ table }, name) {
  return (await table.read(keys.spec(name)))?.value;
}

export async function stateOf({ table }, name) {
  return (await table.readState(name)).value;
}

export async function editState({ table }, name, edit) {
  await table.updateState(name, edit);
}
