// Compiles the package, and bundles each Lambda so that a consumer's synth needs no bundler or Docker.
import { execSync } from 'node:child_process';
import { chmodSync, cpSync, readdirSync, rmSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
execSync('npx --no tsc -- --project tsconfig.build.json', { stdio: 'inherit' });
cpSync('lib', 'dist/lib', { recursive: true, filter: (path) => !path.endsWith('.ts') });
chmodSync('dist/bin/understudy.js', 0o755);

await build({
  entryPoints: readdirSync('lambdas').map((file) => ({
    in: `lambdas/${file}`,
    out: `${basename(file, '.ts')}/index`,
  })),
  outdir: 'dist/lambdas',
  outExtension: { '.js': '.cjs' },
  bundle: true,
  minify: true,
  keepNames: true,
  platform: 'node',
  target: 'node20.19',
  mainFields: ['module', 'main'],
  logLevel: 'warning',
});
