import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { quote, source } from '../../../guard/shell.ts';

/** A cold standby: the units run on the active only, started in order and stopped in reverse. */
export function systemdScripts(listed: string[]): ServiceScripts {
  const units = socketsFirst(listed);
  const scripts = overWholeService(unitScripts('$_units', '$_reversed'), units);
  return { ...scripts, check: `${scripts.check}; units_check_ports $_units`, startsDaemons: false };
}

/** systemd will not start a socket once its service runs, so one that is listed later is moved up to it. */
function socketsFirst(units: string[]): string[] {
  const socketOf = (unit: string) => `${unit.replace(/\.service$/, '')}.socket`;
  return [
    ...new Set(units.flatMap((unit) => (units.includes(socketOf(unit)) ? [socketOf(unit), unit] : unit))),
  ];
}

/** Takes the units as shell words. They may be only some of a service's, so its ports are not looked at. */
export function unitScripts(units: string, reversed = units) {
  return {
    promote: `units_start ${units}`,
    demote: `units_stop ${reversed}; units_prove`,
    kill: `units_kill ${reversed}; verdict=$?; units_prove; exit $verdict`,
    running: `units_survey ${units}; units_are_running`,
  };
}

/** Adds what concerns all of a service's units together. No name of a unit holds a space or a wildcard. */
export function overWholeService(scripts: ServiceScripts, units: string[]): ServiceScripts {
  const proven = (script = '') =>
    `(${script}\n)\nverdict=$?; [ $verdict -gt 1 ] || units_prove_ports_closed; exit $verdict`;
  const library = [
    `_units=${quote(units.join(' '))} _reversed=${quote(units.toReversed().join(' '))}`,
    `units_program=${quote(source('kinds/services/systemd/units.awk'))}`,
    source('kinds/services/systemd/units.sh'),
  ].join('\n');
  return {
    ...scripts,
    library,
    demote: proven(scripts.demote),
    kill: proven(scripts.kill),
    check: `${scripts.check ?? ''}\nunits_check $_units`,
  };
}
