import type { Filter } from '@aws-sdk/client-ec2';

/** How each filter that is modelled finds its values in a resource. */
export type Fields<Resource> = Record<string, (resource: Resource) => (string | undefined)[]>;

export function matching<Resource>(
  all: Resource[],
  fields: Fields<Resource>,
  filters: Filter[] = [],
): Resource[] {
  return all.filter((resource) =>
    filters.every(({ Name = '', Values = [] }) =>
      fields[Name]?.(resource).some((value = '') => Values.includes(value)),
    ),
  );
}
