import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { killOwned, ownedBy, signalAll, spawnOwned } from '../../../lib/local/os/processes.ts';
import { type Fabric, guestSetup, type Port } from './fabric.ts';
import { Namespace } from './namespace.ts';

export interface MachinePlan {
  ip: string;
  kind: Port['kind'];
  /** Owns its processes. */
  directory: string;
  /** What its programs see. It is read at each start. */
  env: NodeJS.ProcessEnv;
}

export interface ProgramOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** A shell command, and whatever it starts. */
export interface Program {
  /** The shell's exit code, or null after a signal. */
  exited: Promise<number | null>;
  stdout(): string;
  stderr(): string;
  /** SIGKILL is a crash, SIGSTOP a freeze, and SIGCONT a thaw. */
  signal(signal: NodeJS.Signals): void;
}

/** A network stack and the processes on it. It shares this machine's files, and is created unplugged. */
export class Machine {
  readonly ip: string;
  readonly port: Port;
  readonly #fabric: Fabric;
  readonly #plan: MachinePlan;
  #namespace: Namespace;
  #lostPower = false;
  #programs = 0;

  private constructor(fabric: Fabric, plan: MachinePlan, namespace: Namespace, port: Port) {
    this.ip = plan.ip;
    this.port = port;
    this.#fabric = fabric;
    this.#plan = plan;
    this.#namespace = namespace;
  }

  static async create(fabric: Fabric, plan: MachinePlan): Promise<Machine> {
    const namespace = await Namespace.create();
    try {
      const port = await fabric.addPort(namespace, plan.ip, plan.kind);
      await namespace.run(guestSetup(port));
      return new Machine(fabric, plan, namespace, port);
    } catch (error) {
      await namespace.close();
      throw error;
    }
  }

  /** A new one after each loss of power. */
  get namespace(): Namespace {
    return this.#namespace;
  }

  start(command: string, { cwd, env }: ProgramOptions = {}): Program {
    const owner = join(this.#plan.directory, 'programs', String(++this.#programs));
    const output = { stdout: join(owner, 'stdout'), stderr: join(owner, 'stderr') };
    const shell = spawnOwned(owner, '/bin/sh', ['-c', command], {
      cwd,
      env: { ...this.#plan.env, HOST: this.ip, ...env },
      output,
      enter: this.#namespace.enter,
    });
    return {
      exited: once(shell, 'exit').then(([code]) => code as number | null),
      stdout: () => readFileSync(output.stdout, 'utf8'),
      stderr: () => readFileSync(output.stderr, 'utf8'),
      signal: (signal) => void signalAll(ownedBy(owner), signal),
    };
  }

  /** Resolves with what the command printed, and rejects unless it exits 0. */
  async run(command: string, options?: ProgramOptions): Promise<string> {
    const program = this.start(command, options);
    const code = await program.exited;
    if (code === 0) return program.stdout();
    throw new Error(`${command} ended with ${code}:\n${(program.stdout() + program.stderr()).slice(-3000)}`);
  }

  /** The cable goes first, so that nobody sees the processes' sockets close. */
  async powerOff(): Promise<void> {
    this.#lostPower = true;
    await this.#fabric.plug(this.port, false);
    await killOwned(this.#plan.directory);
  }

  /** Comes back with nothing running. */
  async powerOn(): Promise<void> {
    await this.forget();
    await this.#fabric.plug(this.port, true);
  }

  /** After a loss of power. The old stack would remember connections, and send what dead processes wrote. */
  async forget(): Promise<void> {
    if (!this.#lostPower) return;
    this.#lostPower = false;
    const old = this.#namespace;
    this.#namespace = await Namespace.create();
    try {
      await old.run(`ip link set eth0 netns ${this.#namespace.path}`);
      await this.#namespace.run(guestSetup(this.port));
    } finally {
      await old.close();
    }
  }
}
