import type { Filter } from '@aws-sdk/client-ec2';
import { type Context, page } from '../context.ts';
import { notModelled } from '../errors.ts';

/** How each filter that is modelled finds its values in a resource. */
export type Fields<Resource> = Record<string, (resource: Resource) => (string | undefined)[]>;

interface Request {
  Filters?: Filter[];
  MaxResults?: number;
  NextToken?: string;
}

/** The page that a request asks for, under the reply's `key`. */
export function listing<Key extends string, Resource>(
  { hazards }: Context,
  { Filters = [], MaxResults = Infinity, NextToken: token }: Request,
  key: Key,
  all: Resource[],
  fields: Fields<NoInfer<Resource>> = {},
) {
  const tests = Filters.map(({ Name = '', Values = [] }) => {
    const field = fields[Name];
    if (!field) throw notModelled(`the filter ${Name}`);
    return (resource: Resource) => field(resource).some((value = '') => Values.includes(value));
  });
  const size = Math.min(MaxResults, hazards.pageSize);
  const { items, NextToken } = page(all, size, token, 'InvalidPaginationToken');
  const matching = items.filter((resource) => tests.every((test) => test(resource)));
  return { ...({ [key]: matching } as Record<Key, Resource[]>), NextToken };
}
