import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { App } from 'aws-cdk-lib';
import { describe, expect, test } from 'vitest';
import { ConfigStack } from '../../../lib/cdk/config-stack.ts';
import { loadConfig } from '../../../lib/config/load.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import { setEnv, understudy } from '../../support/cli.ts';
import { scratchDirectory } from '../../support/config-files.ts';
import { A, account, B, EIP, id, VPC } from './account.ts';

const COLD = `${A} ${B} --port 27000 --systemd licences`;
/** A project that has the package already, which spares packing it. */
const INSTALLED = { 'package.json': '\uFEFF{ "devDependencies": { "cdk-understudy": "file:mine.tgz" } }' };

async function init(line, files = INSTALLED, ...more) {
  const directory = scratchDirectory();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  const file = join(directory, 'understudy.yaml');
  const result = await understudy(['init', ...line.split(' '), ...more, '--config', file]);
  const read = (name) => readFileSync(join(directory, name), 'utf8');
  return {
    ...result,
    out: result.out.replaceAll(/\s+/g, ' '),
    directory,
    read,
    config: () => loadConfig(file),
    contents: () => Object.fromEntries(readdirSync(directory).map((name) => [name, read(name)])),
  };
}

test('it writes a project that validates and synthesizes, and only reads the account', async () => {
  const { subnet, actions } = await account();
  subnet('a1', 'a', 'nat-a');
  subnet('a2', 'a', 'nat-a');
  subnet('b1', 'b', 'nat-b');
  subnet('c1', 'c', 'nat-c');
  subnet('1', 'a', 'nat-elsewhere', id('vpc', '2'));
  const { code, err, directory, read, config } = await init(`${COLD} --systemd db --group licences`, {});
  expect({ code, err }).toEqual({ code: 0, err: '' });
  expect(actions.filter((action) => !action.startsWith('Describe'))).toEqual([]);
  expect(config()).toMatchObject({
    name: 'ha-0000000a',
    vpcId: VPC,
    subnetIds: [id('subnet', 'a1'), id('subnet', 'b1')],
  });
  expect(config().createEndpoints).toBeUndefined();
  expect(config().groups.licences.config).toEqual({
    nodes: { a: { instanceId: A }, b: { instanceId: B } },
    health: { tcp: { port: 27000 } },
    service: { systemd: ['licences', 'db'] },
    addresses: [{ elasticIp: EIP }],
  });
  // After an update of these two, raise their ranges in package.json to match.
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  expect(JSON.parse(read('package.json')).dependencies).toMatchObject({
    'aws-cdk': packages['node_modules/aws-cdk'].version,
    'aws-cdk-lib': packages['node_modules/aws-cdk-lib'].version,
  });
  const [, tarball] = /^file:(.+)/.exec(JSON.parse(read('package.json')).dependencies['cdk-understudy']);
  expect(readdirSync(directory).sort()).toEqual([
    '.gitignore',
    tarball,
    'cdk.json',
    'package.json',
    'understudy.yaml',
  ]);

  // The validator takes seconds to load. `npm run test:package` runs it on such a project.
  setEnv({ CDK_VALIDATION: 'false' });
  const app = new App({ context: JSON.parse(read('cdk.json')).context, outdir: join(directory, 'cdk.out') });
  new ConfigStack(app, config());
  expect(JSON.stringify(app.synth().stacks[0].template)).toContain(EIP);
});

test('commands reach the file as typed, with their probes', async () => {
  await account();
  const promote = `echo "role: $UNDERSTUDY_EPOCH" # it's\n\t*done*`;
  const { config } = await init(
    `${A},${B} --port 80 --health-path /up --role-path /on --demote true --controller prod`,
    INSTALLED,
    '--promote',
    promote,
  );
  expect(config().name).toBe('prod');
  expect(config().groups.main.config).toMatchObject({
    health: { http: { port: 80, path: '/up' } },
    role: { http: { port: 80, path: '/on' } },
    service: { commands: { promote, demote: 'true' } },
  });
});

test('without NAT it asks for the endpoints that are missing, and says what they cost', async () => {
  const { ec2 } = await account();
  const SubnetIds = [id('subnet', 'a0'), id('subnet', 'b0')];
  ec2.layout.endpoints.push({
    VpcId: VPC,
    ServiceName: 'com.amazonaws.us-east-1.ssm',
    State: 'available',
    PrivateDnsEnabled: true,
    SubnetIds,
  });
  const { config, out } = await init(COLD);
  expect(config()).toMatchObject({
    subnetIds: SubnetIds,
    createEndpoints: ['dynamodb', 'ec2', 'ssmmessages'],
  });
  expect(out).toContain('$29.20 a month');
});

test('no watcher goes behind a node, or in a Local Zone', async () => {
  const { ec2, subnet } = await account();
  ec2.layout.subnets.clear();
  subnet('a1', 'a', ec2.fleet.interface(id('eni', 'a')));
  subnet('f1', '-bos-1a', 'nat-f');
  expect(await init(COLD)).toMatchObject({ code: 2, err: expect.stringContaining('No subnet of') });
  subnet('b1', 'b', 'nat-b');
  const { config, out } = await init(COLD);
  expect(config().subnetIds).toEqual([id('subnet', 'b1')]);
  expect(out).toContain('Only one zone');
});

test('an address is taken only where moving it harms nothing', async () => {
  const { ec2, elasticIp, instance } = await account();
  instance('c');
  elasticIp('2');
  elasticIp('3', id('i', 'c'));
  const refusal = async (flags) => (await init(`${A} ${B} --port 80 --address-only ${flags}`.trim())).err;
  expect(await refusal('--elastic-ip 203.0.113.2')).toContain(`would displace 203.0.113.1 (${EIP})`);
  expect(await refusal('--elastic-ip 203.0.113.3')).toContain(`is in use on ${id('i', 'c')}`);
  expect(await refusal('--elastic-ip 203.0.113.9')).toContain('There is no Elastic IP');

  const two = await init(`${A} ${id('i', 'c')} --port 80 --systemd web`);
  expect(two.config().groups.main.spec.addresses).toEqual([]);
  expect(two.out).toContain('one would displace another');

  ec2.elasticIps.disassociate(ec2.elasticIps.get(EIP));
  expect(await refusal('')).toContain('--address-only needs an address');
  const { config } = await init(`${COLD} --elastic-ip 203.0.113.2`);
  expect(config().groups.main.config.addresses).toEqual([{ elasticIp: id('eipalloc', '2') }]);
});

test("the user's package.json and .gitignore are kept, and it says what to add", async () => {
  await account();
  const files = { ...INSTALLED, '.gitignore': 'mine' };
  const { contents, out } = await init(COLD, files);
  expect(contents()).toEqual({
    ...files,
    'cdk.json': expect.any(String),
    'understudy.yaml': expect.any(String),
  });
  expect(out).toMatch(/npm install 'aws-cdk@[\d.]+' 'aws-cdk-lib@[\d.]+' 'constructs@\S+' npx cdk/);
});

test.each([
  ['understudy.yaml', 'already exists'],
  ['cdk.json', 'already exists'],
  ['package.json', 'cannot be read'],
])('a %s that is in the way is left alone', async (name, cause) => {
  const { actions } = await account();
  const { code, err, contents } = await init(COLD, { [name]: 'mine' });
  expect({ code, err }).toEqual({ code: 2, err: expect.stringContaining(`${name} ${cause}`) });
  expect([contents(), actions]).toEqual([{ [name]: 'mine' }, []]);
});

test('a dangling link counts as a file', async () => {
  await account();
  const file = join(scratchDirectory(), 'understudy.yaml');
  symlinkSync('elsewhere', file);
  expect((await understudy(['init', ...COLD.split(' '), '--config', file])).err).toContain('already exists');
});

test.each([
  [`${A} --port 80 --address-only`, 'Give 2 to 9 instance ids'],
  [`${A} ${A} --port 80 --address-only`, 'is given twice'],
  [`${A} web-2 --port 80 --address-only`, '"web-2": not an instance id'],
  [`${A} ${B} --address-only`, 'with --port'],
  [`${A} ${B} --port 70000 --address-only`, 'health.tcp.port: too large'],
  [`${A} ${B} --port 80`, 'Say how a node becomes active'],
  [`${A} ${B} --port 80 --promote up`, 'both --promote and --demote'],
  [`${COLD} --address-only`, 'cannot be used with'],
  [`${COLD} --role-path /on`, 'role: systemd units run on the active only'],
  [`${COLD} ${id('i', 'f')}`, `'${id('i', 'f')}' does not exist in us-east-1`],
  [`${COLD} ${id('i', 'c')}`, 'A controller serves one VPC'],
  [`${COLD} ${id('i', 'd')}`, `${id('i', 'd')} is terminated`],
])('init %s says "%s" and writes nothing', async (line, cause) => {
  const { ec2, instance } = await account();
  instance('c', id('vpc', '2'));
  instance('d');
  ec2.fleet.terminate(ec2.fleet.instance(id('i', 'd')));
  const { code, err, contents } = await init(line, {});
  expect({ code, err }).toEqual({ code: 2, err: expect.stringContaining(cause) });
  expect(contents()).toEqual({});
});

test('trouble with AWS is explained in a line', async () => {
  const { refusals, close } = await account();
  refusals.set('DescribeRouteTables', new AwsError('UnauthorizedOperation', 'Not authorized.', 403));
  expect(await init(COLD)).toMatchObject({
    code: 1,
    err: expect.stringContaining('needs ec2:DescribeRouteTables'),
  });
  refusals.set('DescribeInstances', new AwsError('AuthFailure', 'Not valid.', 401));
  expect(await init(COLD)).toMatchObject({ code: 2, err: expect.stringContaining('sign in again') });
  close();
  expect(await init(COLD)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/^error: EC2's DescribeInstances failed.*\n$/),
  });
});

test.each([
  ['--port 5432', { postgres: {} }, /PostgreSQL is synchronous.*each commit waits.*synchronous: false/],
  [
    '--postgres --asynchronous --port 6379',
    { postgres: { port: 6379, synchronous: false } },
    /a failover may lose/,
  ],
  ['--port 6379', { redis: {} }, /Redis is asynchronous/],
  ['--redis', { redis: {} }, /One node must be the primary/],
  ['--port 5432 --systemd postgresql', { systemd: ['postgresql'] }, /use --postgres instead/],
])('%s is recognised', async (options, service, note) => {
  await account();
  const { out, config } = await init(`${A} ${B} ${options}`);
  expect(config().groups.main.config.service).toEqual(service);
  expect(out).toMatch(note);
});

describe('a single server', () => {
  const [C, DATA] = [id('i', 'c'), id('vol', 'd')];
  const SERVER = `${A} ${C} --port 8080 --systemd jenkins`;

  /** A has a root volume and a data volume, and C is beside it with a root volume. */
  async function server(options = {}) {
    const made = await account();
    const { fleet, volumes } = made.ec2;
    const interfaces = [{ interfaceId: id('eni', 'c'), privateIp: '10.0.0.12', groups: [] }];
    fleet.add({ instanceId: C, zone: 'us-east-1a', vpcId: VPC, interfaces });
    const give = (instanceId, volumeId, device, more = {}) => {
      volumes.add({ volumeId, zone: 'us-east-1a', ...more });
      volumes.place(volumeId, instanceId, { device });
    };
    give(A, id('vol', 'a'), '/dev/xvda');
    give(C, id('vol', 'c'), '/dev/xvda');
    give(A, DATA, '/dev/sdf', options);
    return { ...made, give };
  }

  test.each([
    [{ Name: 'jenkins', MountPoint: '/var/lib/jenkins' }, '/var/lib/jenkins'],
    [{ Name: '/data\n  mode: observe' }, 'PATH'],
  ])('a data volume with the tags %j is offered at %s, and not added', async (tags, path) => {
    await server({ tags });
    const { out, config } = await init(SERVER);
    expect(out).toContain(`add \`volumes: [{ volumeId: ${DATA}, mountPoint: ${path} }]\``);
    expect(out).not.toMatch(/vol-0+[ac]|standby: stopped/);
    expect(config().groups.main.spec.volumes).toEqual([]);
  });

  test('nothing is offered if each node has its own data volume, or the service runs on both', async () => {
    const { give } = await server();
    expect((await init(`${A} ${C} --redis`)).out).not.toContain('vol-');
    give(C, id('vol', 'e'), '/dev/sdf');
    expect((await init(SERVER)).out).not.toContain('vol-');
  });

  test('it says why a data volume could not follow, or that it may not look', async () => {
    const { refusals } = await server();
    expect((await init(COLD)).out).toContain(`It is in us-east-1a, so it cannot be attached to ${B}`);
    refusals.set('DescribeVolumes', new AwsError('UnauthorizedOperation', 'No.', 403));
    expect(await init(SERVER)).toMatchObject({
      code: 0,
      out: expect.stringContaining('needs ec2:DescribeVolumes'),
    });
  });

  test('--volume reaches the file, and a stopped instance is offered as a stopped standby', async () => {
    const { ec2 } = await server();
    ec2.fleet.stop(ec2.fleet.instance(C), true);
    const { out, config } = await init(`${SERVER} --volume ${DATA}=/var/lib/jenkins`);
    expect(config().groups.main.config.volumes).toEqual([{ volumeId: DATA, mountPoint: '/var/lib/jenkins' }]);
    expect(out).toContain(`${C} is stopped. Add \`standby: stopped\``);
  });

  test('--standby reaches the file', async () => {
    await server();
    expect((await init(`${SERVER} --standby stopped`)).config().groups.main.spec.standby).toBe('stopped');
  });

  test.each([
    [`${SERVER} --volume ${DATA}`, 'say where it is mounted'],
    [`${SERVER} --volume ${DATA}=/etc`, 'a standby needs its own /etc'],
    [`${SERVER} --volume ${id('vol', 'f')}=/data`, 'There is no volume'],
    [`${SERVER} --volume ${id('vol', 'a')}=/data`, `is the root volume of ${A}`],
    [`${COLD} --volume ${DATA}=/data`, `cannot be attached to ${B}`],
  ])('%s is refused: %s', async (line, cause) => {
    await server();
    const { code, err, contents } = await init(line);
    expect({ code, files: contents() }).toEqual({ code: 2, files: INSTALLED });
    expect(err.replaceAll(/\s+/g, ' ')).toContain(cause);
  });
});

test("a node's secondary interface is offered, and moves only when asked", async () => {
  const { ec2, subnet } = await account();
  subnet('a1', 'a', 'nat-a');
  subnet('b1', 'b', 'nat-b');
  const [C, eni] = [id('i', 'c'), id('eni', 'e')];
  const interfaces = [{ interfaceId: id('eni', 'c'), privateIp: '10.0.0.12', groups: [] }];
  ec2.fleet.add({ instanceId: C, zone: 'us-east-1a', vpcId: VPC, interfaces });
  const own = { subnetId: id('subnet', 'a0'), mac: '02:00:00:00:00:0e', privateIp: '10.0.0.14', groups: [] };
  ec2.movingInterfaces.add({ ...own, interfaceId: eni });
  ec2.movingInterfaces.place(ec2.movingInterfaces.get(eni), ec2.fleet.instance(A));
  const line = COLD.replace(B, C);

  const offered = await init(line);
  expect(offered.out).toContain(`its MAC address, 02:00:00:00:00:0e, add "- networkInterface: ${eni}"`);
  expect(offered.config().groups.main.config.addresses).toEqual([{ elasticIp: EIP }]);
  const asked = await init(`${line} --network-interface ${eni}`);
  expect(asked.config().groups.main.config.addresses).toContainEqual({ networkInterface: eni });
  expect((await init(`${line} --network-interface ${id('eni', 'c')}`)).err).toContain('primary interface');
  expect((await init(`${COLD} --network-interface ${eni}`)).err).toContain('cannot leave its zone');
});

test('it compares the modes of watching, and writes the one that is asked for unless that is ruled out', async () => {
  await account();
  const { out, config } = await init(`${COLD} --watch scheduled`);
  expect(config().watch).toBe('scheduled');
  expect(out).toMatch(/watch: continuous costs \$\d+.* watch: scheduled \(chosen\) costs \$\d+/);
  const refused = await init(`${A} ${B} --postgres --watch scheduled`);
  expect(refused.code).toBe(2);
  expect(refused.err).toContain('cannot be used with watch: scheduled');
});
