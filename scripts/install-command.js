import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** What would make a project's node_modules match its lock file. Undefined if it does already. */
export function installCommand(root) {
  // npm writes this last. Without it any package may be half unpacked, and `npm install` would not notice.
  const installed = packagesIn(join(root, 'node_modules/.package-lock.json'));
  if (!installed) return 'npm ci';
  const isMissing = ([path, { version, optional }]) =>
    installed[path] ? installed[path].version !== version || !existsSync(join(root, path)) : !optional;
  const wanted = Object.entries(packagesIn(join(root, 'package-lock.json')) ?? {}).filter(
    ([path]) => path !== '',
  );
  return wanted.some(isMissing) ? 'npm install --no-save' : undefined;
}

function packagesIn(lockFile) {
  try {
    return JSON.parse(readFileSync(lockFile, 'utf8')).packages;
  } catch {
    return undefined;
  }
}
