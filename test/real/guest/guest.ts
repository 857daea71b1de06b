import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { quote } from '../../../lib/guard/shell.ts';
import type { DocumentResult } from '../../../lib/local/model/machines.ts';
import type { Machine, Program } from '../../support/network/rig.ts';

/** As init.sh has them. */
const SUBNET = '192.168.76.0/24';
const COMMAND_PORT = 2222;

/**
 * An emulated computer inside a network host. It can reach what that host can, which is only the rig.
 * Commands come by the host's loopback, so no cut of the network keeps a test from its guest.
 */
export class Guest {
  /** When QEMU was seen to end, as it does at a reset. So the reset itself was no later. */
  endedAt: number | undefined;
  readonly #machine: Machine;
  readonly #directory: string;
  readonly #qemu: Program;

  private constructor(machine: Machine, directory: string, qemu: Program) {
    this.#machine = machine;
    this.#directory = directory;
    this.#qemu = qemu;
    void qemu.exited.then(() => (this.endedAt = Date.now()));
  }

  /** The host's own `ports` lead to the guest's. */
  static async boot(machine: Machine, image: string[], directory: string, ports: number[]): Promise<Guest> {
    const network = [
      `user,id=network,ipv6=off,ipv4=on,net=${SUBNET}`,
      `hostfwd=tcp:127.0.0.1:${COMMAND_PORT}-:${COMMAND_PORT}`,
      ...ports.map((port) => `hostfwd=tcp:${machine.ip}:${port}-:${port}`),
    ];
    const words = [
      ...image,
      ...'-accel tcg -m 1024 -nodefaults -display none -serial stdio -no-reboot'.split(' '),
      '-netdev',
      network.join(),
      '-device',
      'virtio-net-pci,netdev=network,romfile=',
    ];
    const guest = new Guest(machine, directory, machine.start(`exec ${words.map(quote).join(' ')}`));
    while (!guest.console().includes('The guest is up.') || (await guest.attempt('true')).exitCode !== 0) {
      if (guest.endedAt !== undefined) throw new Error(`The guest did not boot:\n${guest.console()}`);
      await delay(200);
    }
    await guest.run(`date -s @${Math.round(Date.now() / 1000)}`);
    return guest;
  }

  console(): string {
    return this.#qemu.stdout() + this.#qemu.stderr();
  }

  /** Never rejects. The script's standard error goes to the console. */
  async attempt(script: string): Promise<DocumentResult> {
    const file = join(mkdtempSync(join(this.#directory, 'command-')), 'script');
    writeFileSync(file, `${script}\n`);
    const send = `busybox nc 127.0.0.1 ${COMMAND_PORT} <${quote(file)}`;
    const reply = await this.#machine.run(send).catch(() => '');
    const [, status = '255', stdout = ''] = /^(\d+)\n(.*)$/s.exec(reply) ?? [];
    return { exitCode: Number(status), stdout, stderr: '' };
  }

  /** Resolves with what the script printed, and rejects unless it exits 0. */
  async run(script: string): Promise<string> {
    const { exitCode, stdout } = await this.attempt(script);
    if (exitCode !== 0) throw new Error(`${script} ended with ${exitCode}:\n${this.console().slice(-3000)}`);
    return stdout;
  }
}
