import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { programsOf, source } from '../../../guard/shell.ts';
import { isCold } from '../../../health/settings.ts';
import type { ServiceSetting } from '../common/kind.ts';
import { defineRunning } from '../common/running.ts';
import type { Commands } from './definition.ts';

export function commandScripts(commands: Commands, group: ServiceSetting): ServiceScripts {
  return isCold(group) ? coldCommandScripts(commands) : warmCommandScripts(commands);
}

/** The user's own commands, untouched. Without `running`, only probes can tell whether such a service runs. */
function coldCommandScripts(commands: Commands): ServiceScripts {
  const running = commands.running && `${defineRunning('the service', commands.running)}\nrunning`;
  return { ...commands, running, programs: programsOf(Object.values(commands)) };
}

/** The same, and where systemd supervises the service, it is kept from starting a dead one in its old role. */
function warmCommandScripts(commands: Commands): ServiceScripts {
  const { promote, demote, kill, rejoin, restart } = commands;
  return {
    ...coldCommandScripts(commands),
    library: source('kinds/services/commands/supervisor.sh'),
    promote: `(supervisor_lost 0)\n${promote}`,
    demote: `(supervisor_settle) || exit\n${andThen(demote, 'supervisor_lost ""')}`,
    kill: kill && thenHold(kill),
    rejoin: rejoin && andThen(rejoin, 'supervisor_release'),
    restart: restart && andThen(restart, 'supervisor_release'),
    check: '[ ! -d /run/systemd/system ] || supervisor_learn',
  };
}

/** The kill runs even if systemd does not answer, but then it is no proof. */
function thenHold(kill: string): string {
  return `_mains=$(supervisor_mains); _asked=$?
(${kill}
)
_rc=$?; [ $_asked = 0 ] && (supervisor_after_kill $_rc $_mains) || exit 2; exit $_rc`;
}

/** After `||`, the shell would ignore a `set -e` in the command. */
function andThen(text: string, step: string): string {
  return `(${text}\n)\n_rc=$?; [ $_rc = 0 ] || exit $_rc; ${step}`;
}
