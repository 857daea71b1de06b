import { listed } from '../../../base/words.ts';
import { currentName } from './keys.ts';

const ENVIRONMENT_VARIABLE = /^env\.([^:-]+)(?:(:?-)(.*))?$/s;

/** Java's system properties that are the same on any Linux host. */
const ON_LINUX = new Map([
  ['file.separator', '/'],
  ['path.separator', ':'],
  ['line.separator', '\n'],
  ['java.io.tmpdir', '/tmp'],
  ['os.name', 'Linux'],
]);
/** Each is the name of the daemon's user, which is seldom that of whoever runs `init`. */
const USER_NAMES = new Set(['user.name', 'hadoop.id.str', 'env.USER', 'env.LOGNAME']);

/** What a daemon knows beyond its files: `--define`, system properties and the environment. */
export class Surroundings {
  /** The environment variables that were consulted. */
  readonly environment = new Set<string>();
  readonly #env: NodeJS.ProcessEnv;
  readonly #defined: Map<string, string>;
  readonly #unread: Set<string>;
  readonly #guessedUsers = new Set<string>();

  constructor(env: NodeJS.ProcessEnv, defined: Map<string, string>) {
    this.#env = env;
    this.#defined = new Map([...defined].map(([key, value]) => [currentName(key), value]));
    this.#unread = new Set(this.#defined.keys());
  }

  definedKeys(): string[] {
    return [...this.#defined.keys()];
  }

  defined(key: string): string | undefined {
    this.#unread.delete(key);
    return this.#defined.get(key);
  }

  /** What `${name}` stands for, whatever the files say. */
  valueOf(name: string, usualUser: string): string | undefined {
    const [, variable, operator, fallback] = ENVIRONMENT_VARIABLE.exec(name) ?? [];
    if (variable === undefined) return this.#known(name, usualUser);
    const value = this.#known(`env.${variable}`, usualUser) ?? this.#inEnvironment(variable);
    return operator === ':-' ? value || fallback : (value ?? fallback);
  }

  /** Sentences on what was guessed, and on what was given for nothing. */
  doubts(): string[] {
    const users = listed([...this.#guessedUsers]);
    const remedy =
      'if it is not, run init with --define user.name=NAME, which sets it for HDFS and YARN alike';
    return [
      ...(users ? [`The site files use the daemon's user name, taken to be ${users}; ${remedy}.`] : []),
      ...[...this.#unread].map((key) => `--define ${key} had no effect, since nothing here reads that key.`),
    ];
  }

  #known(name: string, usualUser: string): string | undefined {
    const value = this.defined(name) ?? ON_LINUX.get(name);
    if (value !== undefined || !USER_NAMES.has(name)) return value;
    const user = this.defined('user.name');
    if (user === undefined) this.#guessedUsers.add(usualUser);
    return user ?? usualUser;
  }

  #inEnvironment(variable: string): string | undefined {
    this.environment.add(variable);
    return Object.hasOwn(this.#env, variable) ? this.#env[variable] : undefined;
  }
}
