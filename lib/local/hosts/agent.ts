import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdirSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { built } from '../../base/built.ts';
import { SECOND, systemClock } from '../../base/time.ts';
import { quote } from '../../guard/shell.ts';
import { WatchdogModel } from '../model/watchdog.ts';
import type { Host, HostSpec } from './host.ts';

const TIMEOUT_SECONDS = 2;
const POLL_MS = 50;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A named pipe that behaves as softdog's device does, in a directory that looks like its sysfs. */
export class StandInWatchdog {
  /** The options that point an agent at it. */
  readonly options: string[];
  readonly #model: WatchdogModel;
  readonly #pipe: number;
  readonly #timer = setInterval(() => this.#poll(), POLL_MS);
  #feeds = 0;

  constructor(directory: string, reset: () => void, timeoutSeconds = TIMEOUT_SECONDS) {
    const device = join(directory, 'device');
    mkdirSync(directory, { recursive: true });
    const sysfs = { identity: 'Software Watchdog', nowayout: 0, timeout: timeoutSeconds };
    for (const [name, value] of Object.entries(sysfs)) writeFileSync(join(directory, name), `${value}\n`);
    execFileSync('mkfifo', [device]);
    this.options = ['--watchdog', device, '--watchdog-sysfs', directory];
    this.#pipe = openSync(device, constants.O_RDONLY | constants.O_NONBLOCK);
    this.#model = new WatchdogModel(systemClock, timeoutSeconds * SECOND, () => {
      // It may be this process that has stalled.
      const feeds = this.#feeds;
      this.#poll();
      if (this.#feeds === feeds) reset();
    });
  }

  get isOpen(): boolean {
    return this.#model.isOpen;
  }

  powerOff(): void {
    this.#poll();
    this.#model.powerOff();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#model.powerOff();
    closeSync(this.#pipe);
  }

  /** An empty pipe gives EAGAIN while a writer has it open, and end of file once none has. */
  #poll(): void {
    const buffer = Buffer.alloc(1024);
    try {
      for (let size; (size = readSync(this.#pipe, buffer)) > 0; this.#feeds++)
        this.#model.write(buffer.toString('latin1', 0, size));
      this.#model.close();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
    }
  }
}

/** The host, running the agent as its systemd unit would if one of its groups uses `lease`. */
export function withAgent(host: Host, spec: HostSpec, reset: () => void): Host {
  const group = spec.services.find(({ isLeased }) => isLeased)?.group;
  if (group === undefined) return host;
  const directory = join(spec.directory, 'agent');
  const watchdog = new StandInWatchdog(directory, reset);
  const words = [built('understudy-agent.cjs'), group, '--instance-id', spec.instanceId, ...watchdog.options];
  const unit = `exec >>${quote(join(directory, 'log'))} 2>&1
    while :; do
      ${[process.execPath, ...words].map(quote).join(' ')} &
      echo $! >${quote(join(directory, 'pid'))}
      wait
      sleep 0.1
    done`;
  return {
    ...host,
    async boot() {
      await host.boot();
      // As a command, so that a crash or a freeze of the service spares it.
      void host.run(group, unit, LONGEST_TIMER_MS);
    },
    async powerOff() {
      await host.powerOff();
      watchdog.powerOff();
    },
    close() {
      watchdog.close();
      host.close();
    },
  };
}
