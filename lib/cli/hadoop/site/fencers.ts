import { isAlwaysTrue } from '../../../spec/always-true.ts';

/** One line of dfs.ha.fencing.methods. */
export type Fencer =
  | {
      method: 'shell';
      /** Hadoop runs it with `bash -e -c`. */
      command: string;
      /** Its success proves nothing. */
      alwaysTrue: boolean;
      variables: Variable[];
    }
  | { method: 'sshfence' }
  /** The reason completes "it …". */
  | { method: 'unsupported'; text: string; reason: string };

/** A setting that a command reads from its environment, where Hadoop puts them all. */
export type Variable =
  | { name: string; value: string }
  /** A secret is not handed on. What is `unset` in the site files may have one of Hadoop's defaults. */
  | { name: string; missing: 'secret' | 'unset' };

/** The settings as they are for the node to be fenced. */
interface Scope {
  keyOf(variable: string): string | undefined;
  valueOf(key: string): string | undefined;
}

const METHOD = /^([A-Za-z0-9.$]+)(?:\((.+)\))?$/;
const SHELL = ['shell', 'org.apache.hadoop.ha.ShellCommandFencer'];
const SSH = ['sshfence', 'org.apache.hadoop.ha.SshFenceByTcpPort'];
const LOOKS_LIKE_A_KEY = /^(dfs|fs|ha|hadoop|io|ipc|net|yarn)_/;
const LOOKS_SECRET = /secret|passw|credential|token|auth$|access_key|account_key|encryption_key/i;
/** A `${key}` that is left would stop bash, which allows no dot in a name. */
const UNEXPANDED = /\$\{\w+\.[^}$ ]*\}/;
const MASK = '<secret>';
/** The longest command that a group may have. */
const MAX_LINE = 4096;

export function variableName(key: string): string {
  return key.replace(/[.-]/g, '_');
}

/** Keeps a secret that a setting is made from out of the file and the notes. */
export function maskOf(variable: string): string | undefined {
  return LOOKS_SECRET.test(variableName(variable)) ? MASK : undefined;
}

/** As in Hadoop, `#` starts a comment even inside a command. */
export function parseFencers(text: string, scope: Scope): Fencer[] {
  const lines = text.split('\n').map((line) => line.replace(/#.*/, '').trim());
  return lines.filter(Boolean).map((line) => parseFencer(line, scope));
}

function parseFencer(text: string, scope: Scope): Fencer {
  const unsupported = (reason: string): Fencer => ({ method: 'unsupported', text, reason });
  if (text.length > MAX_LINE) return unsupported(`is longer than ${MAX_LINE} characters`);
  const [, name, argument] = METHOD.exec(text) ?? [];
  if (name === undefined) return unsupported('is neither NAME nor NAME(ARGUMENT)');
  if (SSH.includes(name)) return { method: 'sshfence' };
  if (!SHELL.includes(name)) return unsupported('is neither shell nor sshfence');
  const command = argument?.trim();
  if (!command) return unsupported('has no command');
  if (command.includes(MASK)) return unsupported('holds a secret');
  const [unexpanded] = UNEXPANDED.exec(command) ?? [];
  if (unexpanded) return unsupported(`needs a value for ${unexpanded}, which --define can give`);
  if (command.includes(','))
    return unsupported('has a comma, where Hadoop splits it into a command for each node');
  return {
    method: 'shell',
    command,
    alwaysTrue: isAlwaysTrue(command),
    variables: variablesIn(command, scope),
  };
}

function variablesIn(command: string, scope: Scope): Variable[] {
  const names = new Set(command.match(/(?<=\$\{?)[A-Za-z_]\w*/g));
  return [...names].flatMap((name): Variable[] => {
    const key = scope.keyOf(name);
    if (key && LOOKS_SECRET.test(name)) return [{ name, missing: 'secret' }];
    const value = key && scope.valueOf(key)?.trim();
    if (value?.includes(MASK)) return [{ name, missing: 'secret' }];
    if (value && UNEXPANDED.test(value)) return [{ name, missing: 'unset' }];
    if (key && value !== undefined) return [{ name, value }];
    return LOOKS_LIKE_A_KEY.test(name) ? [{ name, missing: 'unset' }] : [];
  });
}
