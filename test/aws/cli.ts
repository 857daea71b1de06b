/** `npm run test:aws [-- --yes]` */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf, UsageError } from '../../lib/base/errors.ts';
import { Terminal } from '../../lib/base/terminal.ts';

const terminal = new Terminal(process, false);

async function main(directory: string): Promise<number> {
  if (process.env.CI) throw new UsageError('CI is set. The drill spends money, so it runs only by hand.');
  const { values } = parseArgs({ options: { yes: { type: 'boolean' } } });
  const [{ drill }, { firstTry }] = await Promise.all([import('./drill.ts'), import('./first-try.ts')]);
  const interruption = new AbortController();
  return drill(await firstTry(resolve('node_modules/.bin/cdk'), directory), {
    async confirm(question) {
      if (values.yes) terminal.note(question);
      else await terminal.confirm(question);
      // From here on there is something to destroy, even if the terminal is closed.
      for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interruption.abort());
      for (const stream of [process.stdout, process.stderr])
        stream.removeAllListeners('error').on('error', () => {});
    },
    say: (line) => terminal.result(undefined, () => [terminal.paint(undefined, line)]),
    signal: interruption.signal,
  });
}

const directory = mkdtempSync(join(tmpdir(), 'understudy-drill-'));
try {
  process.exitCode = await main(directory);
} catch (error) {
  terminal.note(`error: ${messageOf(error)}`);
  process.exitCode = error instanceof UsageError ? error.exitCode : 1;
} finally {
  rmSync(directory, { recursive: true });
}
