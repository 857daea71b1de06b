import type { ServiceScripts } from './kind.ts';
import { quote } from './shell.ts';

/**
 * Goes by what `is-active` prints: its exit status is the same for a stopped unit, one that is still
 * stopping and one about to restart. No answer at all proves nothing, so it ends the script.
 */
const ANY_RUNNING = `any_running() {
  for unit; do
    state=$(systemctl is-active "$unit")
    case $state in
      inactive | failed | unknown) ;;
      '') exit 2 ;;
      *) echo "$unit is $state"; return 0 ;;
    esac
  done
  return 1
}`;

const START = `for unit; do
  systemctl reset-failed "$unit" 2>/dev/null
  systemctl start "$unit" || exit
done`;

const STOP = `${ANY_RUNNING}
for unit; do systemctl stop "$unit"; done
! any_running "$@"`;

/**
 * Restart= revives a killed unit unless a stop is queued. The second signal is for one that was revived
 * in between, and for an ExecStop= that hangs.
 */
const KILL = `${ANY_RUNNING}
if any_running "$@" >/dev/null; then verdict=0; else verdict=1; fi
for unit; do
  systemctl kill --signal=KILL "$unit" 2>/dev/null
  systemctl stop --no-block "$unit"
  systemctl kill --signal=KILL "$unit" 2>/dev/null
done
for unit; do systemctl stop "$unit"; done
if any_running "$@"; then exit 2; fi
exit $verdict`;

/** `is-enabled` exits 0 for static units too, which do not start at boot. */
const ANY_ENABLED = `for unit; do
  [ "$(systemctl is-enabled "$unit")" != enabled ] || exit 0
done
exit 1`;

/** A cold standby: the units run on the active only, started in order and stopped in reverse. */
export function systemdScripts(units: string[]): ServiceScripts {
  return {
    promote: over(units, START),
    demote: over(units.toReversed(), STOP),
    kill: over(units.toReversed(), KILL),
    inspect: {
      running: over(units, `${ANY_RUNNING}\nany_running "$@"`),
      enabled: over(units, ANY_ENABLED),
    },
  };
}

function over(units: string[], script: string): string {
  return `set -- ${units.map(quote).join(' ')}\n${script}`;
}
