import { fileURLToPath } from 'node:url';

const DIST = new URL(import.meta.url.endsWith('.ts') ? '../../dist/' : '../../', import.meta.url);

/** A file of the built package. Child processes run these even when their parent runs from source. */
export function built(path: string): string {
  return fileURLToPath(new URL(path, DIST));
}
