import { type ChildProcess, spawn } from 'node:child_process';
import type { Job } from './job.ts';

/** A job on a system without Linux's /proc, where only its process group can be found. */
export class ProcessGroup implements Job {
  #group: number | undefined;
  #sentinel: ChildProcess | undefined;

  begin(pid: number): void {
    this.#group = pid;
    // This shell kills the group if our process is killed, since its input then closes.
    const script = `trap "" HUP INT TERM; read _; kill -s KILL -- -${pid}`;
    this.#sentinel = spawn('/bin/sh', ['-c', script], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
  }

  terminate(): void {
    this.#signal('SIGTERM');
    this.#signal('SIGCONT');
  }

  isOver(): boolean {
    return !this.#signal(0);
  }

  async kill(): Promise<void> {
    this.#signal('SIGKILL');
    this.#sentinel?.kill('SIGKILL');
    this.#group = undefined;
  }

  #signal(signal: NodeJS.Signals | 0): boolean {
    return this.#group !== undefined && signalGroup(this.#group, signal);
  }
}

/** Says whether the group still has a process, even one that is not ours to signal. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ESRCH' || code === 'EPERM') return code === 'EPERM';
    throw error;
  }
}
