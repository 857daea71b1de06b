import { quote } from '../../lib/guard/shell.ts';
import type { Machine, Program, Rig } from '../../test/support/network/rig.ts';
import type { Disturbance, Fault } from '../row.ts';
import { CONTROL, PORT, PROGRAMS } from '../service.ts';
import { until } from '../until.ts';

/** The address that peers move, by ARP. */
export const FLOATING_IP = '10.200.255.1';
const PRIVATE_DIRECTORIES = ['/run', '/dev/shm', '/var/lib', '/var/log'];

/** A host with a name, processes and system directories of its own, so that a daemon touches nothing outside. */
export class PeerHost {
  readonly name: string;
  readonly machine: Machine;
  readonly #env: NodeJS.ProcessEnv;
  #init: Program | undefined;

  constructor(name: string, machine: Machine, env: NodeJS.ProcessEnv) {
    this.name = name;
    this.machine = machine;
    this.#env = {
      PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
      PORT: String(PORT),
      PROGRAMS,
      NODEJS: process.execPath,
      UNDERSTUDY_NODE: name,
      UNDERSTUDY_RUN_DIR: '/run',
      ...env,
    };
  }

  get isOn(): boolean {
    return this.#init !== undefined;
  }

  async boot(): Promise<void> {
    await this.machine.powerOn();
    const script = [
      ...PRIVATE_DIRECTORIES.map((directory) => `mount -n -t tmpfs -o mode=755 tmpfs ${directory}`),
      'chmod 1777 /dev/shm',
      `echo ${this.name} >/proc/sys/kernel/hostname`,
      'echo booted',
      // A waiting shell reaps orphans.
      'sleep infinity & wait',
    ].join('\n');
    const init = this.machine.start(
      `echo $$; exec unshare --mount --ipc --uts --pid --fork --mount-proc sh -ec ${quote(script)}`,
    );
    await until(`${this.name} to boot`, () => {
      if (init.stderr()) throw new Error(init.stderr());
      return init.stdout().includes('booted');
    });
    this.#init = init;
  }

  powerOff(): Promise<void> {
    this.#init = undefined;
    return this.machine.powerOff();
  }

  start(command: string): Program {
    return this.machine.start(this.#inside(command), { env: this.#env });
  }

  async run(command: string): Promise<string> {
    return this.machine.run(this.#inside(command), { env: this.#env });
  }

  async suffer(fault: Exclude<Fault, 'switchover'>): Promise<void> {
    if (fault === 'host-loss') await this.powerOff();
    else await this.run(`${CONTROL} signal ${fault === 'crash' ? 'KILL' : 'STOP'}`);
  }

  async disturb(rig: Rig, disturbance: Disturbance): Promise<() => unknown> {
    if (disturbance === 'blip') return rig.cut(this.machine, 'everyone');
    await this.suffer('freeze');
    // It may have been killed meanwhile.
    return () => this.isOn && this.run(`${CONTROL} signal CONT || true`);
  }

  #inside(command: string): string {
    if (!this.#init) throw new Error(`The host ${this.name} is off.`);
    const spaces = `/proc/${Number.parseInt(this.#init.stdout())}/ns`;
    const enter = `--mount=${spaces}/mnt --ipc=${spaces}/ipc --uts=${spaces}/uts --pid=${spaces}/pid_for_children`;
    return `exec nsenter ${enter} sh -ec ${quote(command)}`;
  }
}

/** Two, as Understudy has. They are not yet booted. */
export async function addPair(rig: Rig, env: NodeJS.ProcessEnv = {}): Promise<[PeerHost, PeerHost]> {
  return [new PeerHost('a', await rig.addHost(), env), new PeerHost('b', await rig.addHost(), env)];
}

/** What a script prints on each host. Its failure is a mark too, since the service may be gone. */
export async function markOf(hosts: PeerHost[], script: string): Promise<string> {
  const marks = hosts.map(async (host) => (host.isOn ? host.run(script).catch(() => 'failed') : 'off'));
  return (await Promise.all(marks)).join();
}
