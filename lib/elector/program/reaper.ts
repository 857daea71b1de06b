import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { built } from '../../base/built.ts';
import { SECOND } from '../../base/time.ts';

/**
 * The reaper is a shell. It sets the mark (an option that bash and dash name differently), and runs the keeper.
 * While it waits it collects the job's orphans, which Node would leave as zombies. If the keeper is killed, it
 * has the job killed. The paths are in its environment, so that a `pkill -f` of their names spares it.
 */
const SCRIPT = `trap "" HUP INT TERM
{ ulimit -S -x "$MARK" || ulimit -S -w "$MARK"; } 2>/dev/null
"$RUNTIME" "$KEEPER" || { code=$?; "$RUNTIME" "$SWEEPER"; exit $code; }`;

const PR_SET_CHILD_SUBREAPER = 36;
const PRCTL: Partial<Record<NodeJS.Architecture, number>> = { x64: 157, arm64: 167 };

/** Commands that make their process a subreaper (it adopts orphans), then run their arguments. Node has no prctl. */
function subreaperCommands(): [string, ...string[]][] {
  const call = `${PR_SET_CHILD_SUBREAPER}, 1, 0, 0, 0`;
  const number = PRCTL[process.arch];
  const perl = `syscall(${number}, ${call}) == 0 and exec @ARGV; exit 1`;
  const python = `import ctypes, os, sys; ctypes.CDLL(None).prctl(${call}) and sys.exit(1); os.execv(sys.argv[1], sys.argv[1:])`;
  if (process.platform !== 'linux') return [];
  return [...(number ? [['perl', '-e', perl] as [string, ...string[]]] : []), ['python3', '-ISc', python]];
}

/** Starts a reaper, and its keeper, in a session of their own. Messages to it reach the keeper. */
export function startReaper(mark: string): ChildProcess {
  const env = {
    ...process.env,
    // Perl would complain of a locale that is not installed.
    PERL_BADLANG: '0',
    MARK: mark,
    RUNTIME: process.execPath,
    KEEPER: built('lib/elector/program/keeper-process.js'),
    SWEEPER: built('lib/elector/program/sweeper-process.js'),
  };
  const works = ([file, ...args]: [string, ...string[]]) =>
    spawnSync(file, [...args, '/bin/sh', '-c', ':'], { env, stdio: 'ignore', timeout: 5 * SECOND }).status ===
    0;
  const [file, ...args] = [...(subreaperCommands().find(works) ?? []), '/bin/sh', '-c', SCRIPT];
  return spawn(file, args, { env, detached: true, stdio: ['inherit', 'inherit', 'inherit', 'ipc'] });
}
