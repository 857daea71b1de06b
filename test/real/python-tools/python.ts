import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Long enough for a first install, which downloads. */
export const INSTALL_TIMEOUT = 900_000;

/** The path of a Python that can import the tool, which is installed first if need be. */
export async function pythonWith(tool: 'cfn-lint' | 'moto'): Promise<string> {
  const { stdout } = await promisify(execFile)(fileURLToPath(new URL('install.sh', import.meta.url)), [tool]);
  return stdout.trim();
}
