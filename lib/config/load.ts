import { z } from 'zod';
import { ENDPOINT_SERVICES, type EndpointService } from '../aws/setup/paths.ts';
import { awsId, controllerName, distinct, name } from '../core/fields.ts';
import { conflictsBetween } from '../core/spec-rules.ts';
import { type GroupConfig, type GroupSpec, groupSchema } from '../core/spec.ts';
import { check, problemAt, toData } from './check.ts';
import { ConfigError, type Problem } from './problems.ts';
import { readText } from './read-text.ts';
import { parseTree, type Tree } from './tree.ts';

export { ConfigError } from './problems.ts';

export const MAX_GROUPS = 1000;
export const MAX_SUBNETS = 4;

export interface Config {
  name: string;
  vpcId: string;
  subnetIds: string[];
  createEndpoints?: EndpointService[];
  assumeReachable?: EndpointService[];
  alarmEmail?: string;
  alarmTopicArn?: string;
  dashboard?: boolean;
  /** `config` is the group as written, as plain JSON; `spec` has its defaults filled in. */
  groups: Record<string, { config: GroupConfig; spec: GroupSpec }>;
}

export const emailAddress = z.email('not an email address; give one, such as ops@example.com');

export const awsServices = z.array(z.enum(ENDPOINT_SERVICES)).superRefine(distinct((service) => service));

const fileSchema = z.strictObject({
  name: controllerName,
  vpcId: awsId('vpc', 'a VPC id'),
  subnetIds: z
    .array(awsId('subnet', 'a subnet id'))
    .min(1)
    .max(MAX_SUBNETS)
    .superRefine(distinct((id) => id)),
  createEndpoints: awsServices.optional(),
  assumeReachable: awsServices.optional(),
  alarmEmail: emailAddress.optional(),
  alarmTopicArn: z
    .string()
    .regex(
      /^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}$/,
      'not the ARN of a standard SNS topic; write arn:aws:sns:REGION:ACCOUNT:NAME',
    )
    .optional(),
  dashboard: z.boolean().optional(),
  groups: z
    .record(name, groupSchema)
    .refine((groups) => Object.keys(groups).length > 0, { message: 'no groups; add one', when: isClean }),
});

function isClean({ issues }: z.core.ParsePayload): boolean {
  return issues.length === 0;
}

/** Reads understudy.yaml. Throws a ConfigError that lists everything wrong with it. */
export function loadConfig(file: string): Config {
  const { tree, problems } = readTree(file);
  const data = toData(tree, fileSchema);
  const checked = check(fileSchema, data, tree);
  const written = z.object({ groups: z.record(z.string(), z.unknown()) }).safeParse(data).data?.groups ?? {};
  const conflicts = conflictsBetween(written).map(({ path, message }) =>
    problemAt(tree, ['groups', ...path], message),
  );
  const all = [...problems, ...checked.problems, ...conflicts];
  if (!checked.output || all.length > 0) throw new ConfigError(file, all);
  const groups = Object.entries(checked.output.groups).map(
    ([group, spec]) => [group, { config: written[group] as GroupConfig, spec }] as const,
  );
  return { ...checked.output, groups: Object.fromEntries(groups) };
}

/** Reads `name` alone, so that a half-edited group does not keep an operator from the controller. */
export function loadControllerName(file: string): string {
  const schema = z.object({ name: controllerName });
  const { tree } = readTree(file);
  const { output, problems } = check(schema, toData(tree, schema), tree);
  if (!output) throw new ConfigError(file, problems);
  return output.name;
}

function readTree(file: string): { tree: Tree; problems: Problem[] } {
  const { tree, problems } = parseTree(file, readText(file));
  if (!(tree.value instanceof Map)) {
    const message = `${tree.value === null ? 'empty' : 'has no keys'}; write name, vpcId, subnetIds and groups`;
    throw new ConfigError(file, [{ line: 1, message }]);
  }
  const groups = tree.value.get('groups')?.value;
  if (groups instanceof Map && groups.size > MAX_GROUPS) {
    const message = `${groups.size} groups are more than the limit of ${MAX_GROUPS}; split them between controllers`;
    throw new ConfigError(file, [problemAt(tree, ['groups'], message)]);
  }
  const settings = [...tree.value].filter(([key]) => !key.startsWith('x-'));
  return { tree: { ...tree, value: new Map(settings) }, problems };
}
