import { type ConfigError, quote, shorten } from '../../../base/problems.ts';
import { problemAt, type Source } from './description.ts';
import { currentName, DEFAULTS } from './keys.ts';
import type { Definition } from './site-file.ts';
import type { Surroundings } from './surroundings.ts';

export interface Address {
  host: string;
  port: number;
}

export interface Daemon {
  /** Where a missing setting belongs. */
  file: string;
  usualUser: string;
  surroundings: Surroundings;
}

/** Both are as in Hadoop's Configuration class. */
const VARIABLE = /\$\{([^}$ ]+)\}/;
const MAX_SUBSTITUTIONS = 20;

/** In all, since one large value may be read for every node of every nameservice. */
const MAX_EXPANDED = 4 * 1024 * 1024;

const ADDRESS = /^(?:\w+:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i;

/** What one kind of daemon sees, once later definitions have replaced those that are not final. */
export class Settings {
  readonly #definitions: Map<string, Definition>;
  readonly #daemon: Daemon;
  readonly #expanded: { length: number };
  readonly #own: Map<string, string>;

  static of(all: Definition[], daemon: Daemon): Settings {
    const definitions = new Map<string, Definition>();
    const finals = new Set<string>();
    for (const definition of all) {
      const key = currentName(definition.key);
      if (definition.value && !finals.has(key)) definitions.set(key, definition);
      if (definition.final) finals.add(key);
    }
    return new Settings(definitions, daemon, { length: 0 }, new Map());
  }

  private constructor(
    definitions: Map<string, Definition>,
    daemon: Daemon,
    expanded: { length: number },
    own: Map<string, string>,
  ) {
    this.#definitions = definitions;
    this.#daemon = daemon;
    this.#expanded = expanded;
    this.#own = own;
  }

  /** As one daemon sees them, once it has set these for itself. */
  with(own: Record<string, string>): Settings {
    return new Settings(this.#definitions, this.#daemon, this.#expanded, new Map(Object.entries(own)));
  }

  user(): string {
    return this.#daemon.surroundings.defined('user.name') ?? this.#daemon.usualUser;
  }

  keys(): string[] {
    return [...DEFAULTS.keys(), ...this.#definitions.keys(), ...this.#daemon.surroundings.definedKeys()];
  }

  /** The most specific key that is set among `key.a.b`, `key.a` and `key`. */
  specific(key: string, ...suffixes: string[]): string {
    const suffixed = [key, ...suffixes].join('.');
    const isSet = this.#raw(suffixed)?.trim();
    return isSet || suffixes.length === 0 ? suffixed : this.specific(key, ...suffixes.slice(0, -1));
  }

  /** As Hadoop gives it: substitution ends at the first variable that has no value. `mask` overrides some. */
  expanded(key: string, mask?: (variable: string) => string | undefined): string | undefined {
    let text = this.#raw(key);
    for (let count = 0; text !== undefined; count++) {
      if ((this.#expanded.length += text.length) > MAX_EXPANDED)
        throw this.problem(
          key,
          'takes the expanded values past the limit of 4 MiB; shorten it, or look for a loop',
        );
      if (text.includes('\uFFFD')) throw this.problem(key, 'not UTF-8 text; save the file as UTF-8');
      const [variable, name] = VARIABLE.exec(text) ?? [];
      const value = name && (mask?.(name) ?? this.#valueOf(name));
      if (variable === undefined || value === undefined) break;
      if (count === MAX_SUBSTITUTIONS) {
        throw this.problem(key, `takes more than ${MAX_SUBSTITUTIONS} substitutions; look for a loop`);
      }
      text = text.replace(variable, () => value);
    }
    return text;
  }

  /** Trimmed, and undefined if blank. Throws if a variable in it has no value. */
  text(key: string): string | undefined {
    const text = this.expanded(key)?.trim();
    const [variable, name] = VARIABLE.exec(text ?? '') ?? [];
    if (variable === undefined) return text || undefined;
    const where = name?.startsWith('env.') ? 'set it in the environment, or ' : '';
    const remedy = `${where}give the one that the daemons see, with --define ${printable(shorten(name ?? ''))}=VALUE`;
    throw this.problem(key, `${quote(variable)} has no value; ${remedy}`);
  }

  required(key: string, what: string): string {
    const text = this.text(key);
    if (text === undefined) throw this.problem(key, `not set; give ${what}, with --define ${key}=VALUE`);
    return text;
  }

  list(key: string): string[] {
    return itemsOf(this.text(key));
  }

  flag(key: string, otherwise: boolean): boolean {
    const text = this.text(key) ?? String(otherwise);
    if (!/^(true|false)$/i.test(text)) throw this.problem(key, `is ${quote(text)}; write true or false`);
    return text.toLowerCase() === 'true';
  }

  address(key: string, defaultPort: number): Address {
    const text = this.required(key, 'HOST:PORT');
    const [, ipv6, name, digits] = ADDRESS.exec(text) ?? [];
    const host = ipv6 ?? name;
    const port = Number(digits ?? defaultPort);
    if (host && isPort(port)) return { host, port };
    throw this.problem(key, `${quote(text)} is not an address; write HOST:PORT`);
  }

  /** Undefined if the address is not set. Its host may be a variable that only the node can fill in. */
  port(key: string, defaultPort: number): number | undefined {
    const text = this.expanded(key)?.trim();
    if (!text) return undefined;
    const port = VARIABLE.test(text) ? Number(/:(\d{1,5})$/.exec(text)?.[1]) : NaN;
    return isPort(port) ? port : this.address(key, defaultPort).port;
  }

  sourceOf(key: string): Source {
    const definition = this.#definitions.get(key);
    return definition ? { file: definition.file, line: definition.line } : { file: this.#daemon.file };
  }

  problem(key: string, message: string): ConfigError {
    const isDefined = this.#daemon.surroundings.defined(key) !== undefined;
    return problemAt(isDefined ? { file: '--define' } : this.sourceOf(key), message, printable(key));
  }

  #raw(key: string): string | undefined {
    const given = this.#own.get(key) ?? this.#daemon.surroundings.defined(key);
    return given ?? this.#definitions.get(key)?.value ?? DEFAULTS.get(key);
  }

  #valueOf(name: string): string | undefined {
    const { surroundings, usualUser } = this.#daemon;
    return this.#own.get(name) ?? surroundings.valueOf(name, usualUser) ?? this.#raw(currentName(name));
  }
}

export function itemsOf(text = ''): string[] {
  const items = text.split(/[,\n]/).map((item) => item.trim());
  return [...new Set(items.filter(Boolean))];
}

function isPort(port: number): boolean {
  return port >= 1 && port <= 65535;
}

function printable(text: string): string {
  return text.replace(/\p{C}/gu, '?');
}
