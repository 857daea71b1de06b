import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { isListening, type Listener, LOOPBACK, reservePort } from '../../../../lib/local/os/loopback.ts';
import { killOwned, spawnOwned } from '../../../../lib/local/os/processes.ts';
import type { Daemon, Place } from './site.ts';

export interface Running {
  process: ChildProcess;
  stdout(): string;
  stderr(): string;
}

/** Runs a rig's command lines on loopback, and leaves nothing behind. */
export class Loopback {
  readonly directory = mkdtempSync(join(tmpdir(), 'understudy-hadoop-'));
  readonly #claims: Listener[] = [];
  #launched = 0;

  async place(): Promise<Place> {
    const reserve = async () => {
      const claim = await reservePort();
      this.#claims.push(claim);
      return claim.port;
    };
    return {
      host: LOOPBACK,
      port: await reserve(),
      morePorts: await Promise.all(Array.from({ length: 4 }, reserve)),
    };
  }

  launch(command: string, env: NodeJS.ProcessEnv = {}): Running {
    const owner = join(this.directory, 'processes', String(++this.#launched));
    const output = { stdout: join(owner, 'stdout'), stderr: join(owner, 'stderr') };
    return {
      process: spawnOwned(owner, 'sh', ['-c', command], { env: { ...process.env, ...env }, output }),
      stdout: () => readFileSync(output.stdout, 'utf8'),
      stderr: () => readFileSync(output.stderr, 'utf8'),
    };
  }

  /** Resolves with what the command printed, and rejects unless it exits 0. */
  async run(command: string, env: NodeJS.ProcessEnv = {}): Promise<string> {
    const running = this.launch(command, env);
    const [status] = await once(running.process, 'exit');
    if (status !== 0) throw failure(command, running);
    return running.stdout();
  }

  /** Resolves once the daemon listens, which is before it is ready. */
  async start({ name, start, port }: Daemon): Promise<Running> {
    const running = this.launch(start);
    while (!(await isListening(port))) {
      if ((running.process.exitCode ?? running.process.signalCode) !== null) throw failure(name, running);
      await delay(100);
    }
    return running;
  }

  async close(): Promise<void> {
    await killOwned(this.directory);
    for (const claim of this.#claims) claim.close();
    rmSync(this.directory, { recursive: true, force: true });
  }
}

function failure(what: string, running: Running): Error {
  const status = running.process.exitCode ?? running.process.signalCode;
  const output = (running.stdout() + running.stderr()).slice(-3000);
  return new Error(`${what} ended with ${status}:\n${output}`);
}
