import { lstatSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { messageOf, UsageError } from '../../base/errors.ts';
import { ConfigError, loadConfig } from '../../config/load.ts';
import { configText, type Proposal } from './config-text.ts';
import { packSelf, PROJECT_DEPENDENCIES, TARBALL, TESTED_CDK } from './own-package.ts';

const versions = z.record(z.string(), z.string()).optional();
const userManifest = z.object({ dependencies: versions, devDependencies: versions });

/** The directory of a configuration file. Nothing that is already in it is changed. */
export class Project {
  readonly directory: string;
  /** What the user's own package.json lacks, as arguments of `npm install`. */
  readonly toInstall: string[];
  readonly #configName: string;
  readonly #needsTarball: boolean;

  /** Refuses at once a directory that is taken, before anything is looked up. */
  constructor(configFile: string) {
    this.directory = dirname(configFile);
    this.#configName = basename(configFile);
    if (!/\.ya?ml$/i.test(configFile)) {
      throw new UsageError(
        `--config names the file to write, such as ${join(configFile, 'understudy.yaml')}.`,
      );
    }
    const declared = this.#declared();
    // The tested command may be too old for a library that the user has chosen.
    const hasCdk = Object.keys(TESTED_CDK).some((name) => declared?.includes(name));
    const wanted = { ...PROJECT_DEPENDENCIES, ...(!hasCdk && TESTED_CDK) };
    const lacking = Object.entries(wanted).filter(([name]) => !declared?.includes(name));
    this.toInstall = declared ? lacking.map(([name, version]) => `${name}@${version}`) : [];
    this.#needsTarball = !declared?.includes('cdk-understudy');
    const taken = [this.#configName, 'cdk.json'].find((name) => this.#has(name));
    if (taken) {
      throw new UsageError(
        `${this.#path(taken)} already exists; move it, or start elsewhere with --config DIRECTORY/understudy.yaml.`,
      );
    }
  }

  /** Writes every file or none, and returns their paths. */
  async write(proposal: Proposal): Promise<string[]> {
    const files = Object.entries(await this.#files(proposal));
    const written: string[] = [];
    try {
      mkdirSync(this.directory, { recursive: true });
      for (const [name, content] of files) {
        writeFileSync(this.#path(name), content, { flag: 'wx' });
        written.push(this.#path(name));
      }
      return written;
    } catch (error) {
      for (const path of written) rmSync(path);
      throw new Error(`The project cannot be written (${messageOf(error)}).`);
    }
  }

  async #files(proposal: Proposal): Promise<Record<string, string | Buffer>> {
    const scratch = mkdtempSync(join(tmpdir(), 'understudy-init-'));
    const context = { config: this.#configName, '@aws-cdk/core:validateAgainstDefaultRules': true };
    const manifest = { private: true, dependencies: { ...PROJECT_DEPENDENCIES, ...TESTED_CDK } };
    try {
      return {
        [this.#configName]: validated(configText(proposal), scratch),
        'cdk.json': asJson({ app: `node --eval "import('cdk-understudy/app')"`, context }),
        ...(!this.#has('package.json') && { 'package.json': asJson(manifest) }),
        ...(!this.#has('.gitignore') && { '.gitignore': 'node_modules/\ncdk.out/\n' }),
        ...(this.#needsTarball && !this.#has(TARBALL) && { [TARBALL]: await packSelf(scratch) }),
      };
    } finally {
      rmSync(scratch, { recursive: true });
    }
  }

  /** The dependencies in the user's package.json, if there is one. */
  #declared(): string[] | undefined {
    if (!this.#has('package.json')) return undefined;
    const file = this.#path('package.json');
    try {
      const { dependencies, devDependencies } = userManifest.parse(
        JSON.parse(new TextDecoder().decode(readFileSync(file))),
      );
      return Object.keys({ ...dependencies, ...devDependencies });
    } catch (error) {
      throw new UsageError(
        `${file} cannot be read (${messageOf(error)}); correct it, or start elsewhere with --config DIRECTORY/understudy.yaml.`,
      );
    }
  }

  #has(name: string): boolean {
    return lstatSync(this.#path(name), { throwIfNoEntry: false }) !== undefined;
  }

  #path(name: string): string {
    return join(this.directory, name);
  }
}

/** Reads the text as `validate` will. */
function validated(text: string, scratch: string): string {
  const file = join(scratch, 'understudy.yaml');
  writeFileSync(file, text);
  try {
    loadConfig(file);
    return text;
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const problems = error.problems.map(({ key, message }) => [key, message].filter(Boolean).join(': '));
    throw new UsageError(
      `Nothing was written, since these options would give an invalid file. ${problems.join('. ')}.`,
    );
  }
}

function asJson(value: object): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
