/** The part of a group's document that installs its checks. */
import { SECOND } from '../base/time.ts';
import { RESPONDER_PORT } from '../guard/checks.ts';
import type { ServiceScripts } from '../guard/service-scripts.ts';
import { quote, source } from '../guard/shell.ts';
import { isCold } from '../health/settings.ts';
import { type CheckProbe, fileOf } from '../kinds/probes/check/definition.ts';
import { commandScript } from '../kinds/probes/check/scripts.ts';
import { checksOf } from '../kinds/probes/index.ts';
import type { GroupSpec } from './group.ts';

/** Nothing for a group without checks, whose document may have no room to spare. */
export function checkInstaller(spec: GroupSpec, scripts: ServiceScripts): string[] {
  const checks = checksOf(spec);
  if (checks.length === 0) return [];
  const baked = {
    responder: source('guard/scripts/responder.sh'),
    responder_socket: `${source('guard/scripts/understudy-responder.socket')}\nListenStream=0.0.0.0:${RESPONDER_PORT}`,
    responder_service: source('guard/scripts/understudy-responder.service'),
    check_names: checks.map(fileOf).join(' '),
    // Longer than a watcher waits, so that the watcher's settings decide what counts as hanging.
    check_seconds: String(Math.ceil(spec.failAfter.hung / SECOND) + 1),
    ...Object.fromEntries(checks.map((check) => [`check_${check.name}`, scriptOf(check, spec, scripts)])),
  };
  return [
    ...Object.entries(baked).map(([variable, text]) => `${variable}=${quote(text)}`),
    source('guard/scripts/checks.sh'),
  ];
}

function scriptOf({ name, command }: CheckProbe, spec: GroupSpec, scripts: ServiceScripts): string {
  if (command !== undefined) {
    if (name !== 'health' || !isCold(spec)) return commandScript(command, 'no');
    return commandScript(command, scripts.running ? 'running' : 'history');
  }
  const script = scripts.checks?.[name];
  if (script === undefined)
    throw new TypeError(`The service has its own ${name} check, and no script for it`);
  return script;
}
