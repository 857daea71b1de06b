import type { Config } from '../config/load.ts';

type Group = Config['groups'][string];

/** The local cloud boots the nodes itself, so it knows what a user must otherwise say: that none is active yet. */
export function withFirstActives(file: Config): Config {
  const groups = Object.entries(file.groups).map(([name, group]) => [name, withFirstActive(group)] as const);
  return { ...file, groups: Object.fromEntries(groups) };
}

function withFirstActive({ config, spec }: Group): Group {
  if (!spec.service?.commands || spec.firstActive !== undefined) return { config, spec };
  const [best] = Object.entries(spec.nodes).toSorted(([, one], [, other]) => other.priority - one.priority);
  const firstActive = best?.[0];
  return { config: { ...config, firstActive }, spec: { ...spec, firstActive } };
}
