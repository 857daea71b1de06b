import type { ServiceSpec } from '../core/spec.ts';
import type { ServiceScripts } from './kind.ts';

/** The user's own commands, untouched. Only probes can tell whether such a service runs. */
export function commandScripts(commands: NonNullable<ServiceSpec['commands']>): ServiceScripts {
  return commands;
}
