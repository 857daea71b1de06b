import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';

const { app: CONFIG_APP, context } = JSON.parse(readFileSync('cdk.json', 'utf8'));

/** Runs an understudy.yaml or a CDK app as the CDK's command does. Returns every template, nested ones too. */
export async function synthesize(source, outdir) {
  const isConfig = source.endsWith('.yaml');
  const [program, ...args] = isConfig ? CONFIG_APP.split(' ') : ['node', '--import', 'tsx', source];
  await promisify(execFile)(program, args, {
    env: {
      ...process.env,
      CDK_OUTDIR: outdir,
      CDK_CONTEXT_JSON: JSON.stringify({ ...context, ...(isConfig && { config: source }) }),
      // The CDK's own validator takes seconds to load, and has its test elsewhere.
      CDK_VALIDATION: 'false',
    },
  });
  return readdirSync(outdir)
    .filter((name) => name.endsWith('.template.json'))
    .map((name) => join(outdir, name));
}
