import { fileURLToPath } from 'node:url';

const DIST = new URL(import.meta.url.endsWith('.ts') ? '../../dist/' : '../../', import.meta.url);

/** The path of a file in the built package. Child processes run built files even if their parent runs from source. */
export function built(path: string): string {
  return fileURLToPath(new URL(path, DIST));
}
