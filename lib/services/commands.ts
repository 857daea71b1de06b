import type { ServiceSpec } from '../core/spec.ts';
import type { ServiceScripts } from './kind.ts';
import { source } from './shell-files.ts';
import { programsOf } from './shell.ts';

const RELEASE = `set -- "$_stored".held.*; [ -e "$1" ] || give_up 'there is no restart command'; supervisor_release`;

type Commands = NonNullable<ServiceSpec['commands']>;

/** The user's own commands, untouched. Only probes can tell whether such a service runs. */
export function coldCommandScripts(commands: Commands): ServiceScripts {
  return { ...commands, programs: programsOf(Object.values(commands)) };
}

/** The same, and where systemd supervises the service, it is kept from starting a dead one in its old role. */
export function warmCommandScripts(commands: Commands): ServiceScripts {
  const { demote, kill, rejoin, restart } = commands;
  const thenRelease = (text: string) => `(${text}\n) || exit\nsupervisor_release`;
  return {
    ...coldCommandScripts(commands),
    library: source('systemd/supervisor.sh'),
    demote: `(supervisor_settle) || exit\n${demote}`,
    kill:
      kill &&
      `_mains=$(supervisor_mains)\n(${kill}\n)\n_status=$?; (supervisor_after_kill $_status $_mains) || exit 2; exit $_status`,
    rejoin: rejoin && thenRelease(rejoin),
    // Without a command of the user's, it is sent only while no node serves.
    restart: restart ? thenRelease(restart) : RELEASE,
    check: '[ ! -d /run/systemd/system ] || supervisor_learn',
  };
}
