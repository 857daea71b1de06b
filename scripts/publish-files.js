import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Makes `target` hold what `staged` holds. A process that runs from it meanwhile sees only whole files. */
export function publishFiles(staged, target) {
  const wanted = new Set(readdirSync(staged, { recursive: true }));
  const changed = [...wanted].filter((path) => differs(join(staged, path), join(target, path)));
  // New files go first, since the changed ones may import them.
  const isNew = (path) => !existsSync(join(target, path));
  for (const path of [...changed.filter(isNew), ...changed.filter((one) => !isNew(one))]) {
    mkdirSync(dirname(join(target, path)), { recursive: true });
    renameSync(join(staged, path), join(target, path));
  }
  for (const path of readdirSync(target, { recursive: true })) {
    if (!wanted.has(path)) rmSync(join(target, path), { recursive: true, force: true });
  }
}

function differs(fresh, old) {
  return statSync(fresh).isFile() && !(existsSync(old) && readFileSync(fresh).equals(readFileSync(old)));
}
