import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { quote, source } from '../../../guard/shell.ts';

/** Each script is the function of that name, after `prefix`, in the kind's files. They see each setting as a variable. */
export function databaseScripts(
  prefix: string,
  files: string[],
  settings: Record<string, string | number | boolean | undefined>,
): ServiceScripts {
  const variables = Object.entries(settings).map(([name, value = '']) => `_${name}=${quote(String(value))}`);
  const library = ['common/database.sh', ...files].map((file) => source(`kinds/services/${file}`));
  return {
    library: [variables.join(' '), ...library].join('\n'),
    promote: `${prefix}_promote`,
    demote: `${prefix}_demote`,
    kill: `${prefix}_kill`,
    restart: `${prefix}_restart`,
    revive: `${prefix}_revive`,
    follow: `${prefix}_follow`,
    rejoin: `${prefix}_rejoin`,
    replicate: `${prefix}_replicate`,
    check: `${prefix}_check`,
    checks: { role: `${prefix}_role`, ready: `${prefix}_ready`, position: `${prefix}_position` },
  };
}
