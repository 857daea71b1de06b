import { type ConfigError, quote } from '../../../config/problems.ts';
import type { Definition } from './site-file.ts';
import { problemAt, type Source } from './source.ts';

export interface Address {
  host: string;
  port: number;
}

/** Gives the value of an environment variable, as the daemons would see it. */
export type Environment = (name: string) => string | undefined;

/** Both are as in Hadoop's Configuration class. */
const VARIABLE = /\$\{([^}$ ]+)\}/;
const MAX_SUBSTITUTIONS = 20;

const ENVIRONMENT_VARIABLE = /^env\.([^:-]+)(?:(:?-)(.*))?$/s;
const ADDRESS = /^(?:\w+:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i;

/** What one kind of daemon sees, once later definitions have replaced those that are not final. */
export class Settings {
  readonly #definitions = new Map<string, Definition>();
  readonly #file: string;
  readonly #environment: Environment;

  /** `file` is where a missing setting belongs. */
  constructor(definitions: Definition[], file: string, environment: Environment) {
    this.#file = file;
    this.#environment = environment;
    const finals = new Set<string>();
    for (const definition of definitions) {
      if (definition.value && !finals.has(definition.key)) this.#definitions.set(definition.key, definition);
      if (definition.final) finals.add(definition.key);
    }
  }

  keys(): string[] {
    return [...this.#definitions.keys()];
  }

  /** The most specific key that is set among `key.a.b`, `key.a` and `key`. */
  specific(key: string, ...suffixes: string[]): string {
    const suffixed = [key, ...suffixes].join('.');
    const isSet = this.#definitions.get(suffixed)?.value.trim();
    return isSet || suffixes.length === 0 ? suffixed : this.specific(key, ...suffixes.slice(0, -1));
  }

  /** As Hadoop gives it: substitution ends at the first variable that has no value. `mask` overrides some. */
  expanded(key: string, mask?: (variable: string) => string | undefined): string | undefined {
    let text = this.#definitions.get(key)?.value;
    for (let count = 0; text !== undefined; count++) {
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
    const remedy = name?.startsWith('env.') ? 'set it in the environment' : 'define it as a property';
    throw this.problem(key, `${quote(variable)} has no value; ${remedy}, or write the value in its place`);
  }

  required(key: string, what: string): string {
    const text = this.text(key);
    if (text === undefined) throw this.problem(key, `not set; give ${what}`);
    return text;
  }

  list(key: string): string[] {
    const items = this.text(key)?.split(/[,\n]/) ?? [];
    return [...new Set(items.map((item) => item.trim()).filter(Boolean))];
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
    if (host && port >= 1 && port <= 65535) return { host, port };
    throw this.problem(key, `${quote(text)} is not an address; write HOST:PORT`);
  }

  sourceOf(key: string): Source {
    const definition = this.#definitions.get(key);
    return definition ? { file: definition.file, line: definition.line } : { file: this.#file };
  }

  problem(key: string, message: string): ConfigError {
    return problemAt(this.sourceOf(key), message, key.replace(/\p{C}/gu, '?'));
  }

  #valueOf(name: string): string | undefined {
    const [, variable, operator, fallback] = ENVIRONMENT_VARIABLE.exec(name) ?? [];
    const outside = variable === undefined ? undefined : this.#environment(variable);
    const chosen = operator === ':-' ? outside || fallback : (outside ?? fallback);
    return chosen ?? this.#definitions.get(name)?.value;
  }
}
