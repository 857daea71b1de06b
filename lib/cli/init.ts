import { quote } from 'shell-quote';
import { controllerName } from '../core/fields.ts';
import { listed } from '../core/words.ts';
import { Account } from '../init/account.ts';
import type { Plan } from '../init/config-text.ts';
import { type Draft, instancesOf } from '../init/draft.ts';
import { fromInstances } from '../init/from-instances.ts';
import { fromHadoop } from '../init/hadoop/from-hadoop.ts';
import { placeWatchers } from '../init/placement.ts';
import { Project } from '../init/project.ts';
import { read } from './arguments.ts';
import { DEFAULT_CONFIG, type Invocation, type Options } from './context.ts';
import { UsageError } from '../core/errors.ts';
import { oneLine } from './terminal.ts';

export async function init(invocation: Invocation): Promise<number> {
  const { options, terminal } = invocation;
  const name = read('--controller', controllerName.optional(), options.controller);
  const project = new Project(options.config ?? DEFAULT_CONFIG);
  const account = new Account(options);
  const confDir = options.fromHadoop;
  if (confDir === undefined && options.host) throw new UsageError('--host goes with --from-hadoop.');
  if (confDir === undefined && options.define) throw new UsageError('--define goes with --from-hadoop.');
  const draft =
    confDir === undefined ? fromInstances(invocation, account) : fromHadoop(confDir, invocation, account);
  const plan = await complete(await draft, account, name);
  const files = await project.write(plan);
  const next = nextSteps(project, plan, options);
  terminal.result({ name: plan.name, files, notes: plan.notes, next }, () => [
    ...terminal.paragraph(`Wrote ${listed(files)}.`, 0, 'green'),
    ...plan.notes.flatMap((note) => ['', ...terminal.paragraph(note)]),
    '',
    'Read the file, then:',
    ...next.map((step) => `  ${oneLine(step)}`),
  ]);
  return 0;
}

/** Adds to some groups all else that a controller needs. */
async function complete({ groups, notes }: Draft, account: Account, name: string | undefined): Promise<Plan> {
  const ids = instancesOf(groups);
  const instances = await account.instances(ids);
  const [vpcId, otherVpc] = new Set(instances.map(({ VpcId }) => VpcId));
  if (vpcId === undefined || otherVpc !== undefined) {
    const places = instances.map(({ InstanceId, VpcId }) => `${InstanceId} is in ${VpcId}`);
    throw new UsageError(`A controller serves one VPC, but ${listed(places)}.`);
  }
  const zones = instances.flatMap(({ Placement }) => Placement?.AvailabilityZone ?? []);
  const placement = placeWatchers(await account.layout(vpcId), Object.values(groups), zones);
  const oneZone =
    new Set(zones).size === 1 ? [`Every node is in ${zones[0]}, so none would outlive that zone.`] : [];
  return {
    ...placement,
    // A name shared with another project would have `cdk deploy` replace that one's stack.
    name: name ?? `ha-${ids.toSorted()[0]?.slice(-8)}`,
    region: await account.region(),
    vpcId,
    groups,
    notes: [
      ...notes,
      ...oneZone,
      ...placement.notes,
      'Add alarmEmail to the file, or nobody hears of an alarm.',
    ],
  };
}

function nextSteps(
  { directory, toInstall }: Project,
  { name, region }: Plan,
  { profile }: Options,
): string[] {
  return [
    ...(directory === '.' ? [] : [`cd ${quote([directory])}`]),
    `export AWS_REGION=${quote([region])}${profile === undefined ? '' : ` AWS_PROFILE=${quote([profile])}`}`,
    ['npm install', ...toInstall.map((spec) => `'${spec}'`)].join(' '),
    'npx cdk bootstrap',
    'npx cdk deploy',
    `node_modules/.bin/understudy status --controller ${name}`,
  ];
}
