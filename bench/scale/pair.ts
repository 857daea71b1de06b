import type { Host } from '../../lib/base/cloud.ts';
import type { Reading } from '../../lib/health/reading.ts';
import type { CloudModel } from '../../lib/local/model/api/cloud.ts';
import type { GroupConfig, GroupSpec } from '../../lib/spec/group.ts';
import { groupSchema } from '../../lib/spec/rules.ts';
import type { Dice } from '../../test/sim/engine/dice.ts';
import { ProcessClock, type VirtualTime } from '../../test/sim/engine/time.ts';
import { GuardModel } from '../../test/sim/world/guard.ts';
import { ServiceModel } from '../../test/sim/world/service.ts';

export const ZONES = ['east', 'west'] as const;
export type Zone = (typeof ZONES)[number];

export interface Surroundings {
  time: VirtualTime;
  dice: Dice;
  cloud: CloudModel;
  /** Told of each broken promise. */
  harms: string[];
}

export const hex = (number: number) => number.toString(16).padStart(17, '0');
const probe = (path: string) => ({ http: { port: 8080, path } });

/** A warm service on two nodes with an Elastic IP, and every default. */
export function pairConfig(index: number): GroupConfig {
  return {
    nodes: { a: { instanceId: `i-${hex(2 * index)}` }, b: { instanceId: `i-${hex(2 * index + 1)}` } },
    health: probe('/health'),
    role: probe('/active'),
    service: { commands: { promote: 'promote', demote: 'demote', kill: 'kill' } },
    addresses: [{ elasticIp: `eipalloc-${hex(index)}` }],
  };
}

/** One simulated group: a is in the east and active, and b in the west. */
export class Pair {
  readonly name: string;
  readonly config: GroupConfig;
  readonly spec: GroupSpec;
  readonly a: Machine;
  readonly b: Machine;
  /** Set once a has been given a fault. Until then nothing may be done to either node. */
  isStruck = false;
  readonly #around: Surroundings;

  constructor(around: Surroundings, index: number, changes: Partial<GroupConfig>) {
    this.#around = around;
    this.name = `group-${index}`;
    this.config = { ...pairConfig(index), ...changes };
    this.spec = groupSchema.parse(this.config);
    this.a = new Machine(around, this, 2 * index, 'east');
    this.b = new Machine(around, this, 2 * index + 1, 'west');
    this.a.service.runAsActive('by hand');
    for (const address of this.spec.addresses) {
      around.cloud.addresses.provide(address);
      around.cloud.addresses.place(address, this.a.host);
    }
  }

  /** Whether clients reach the machine, and it works for them. */
  isServedBy({ service, host }: Machine): boolean {
    const { addresses } = this.#around.cloud;
    return (
      service.state === 'active' &&
      this.spec.addresses.every((address) => addresses.holder(address) === host.instanceId)
    );
  }

  /** A command or a fence has reached a machine. */
  touch(machine: Machine, how: string): void {
    const isFair = this.isStruck && (machine === this.a || how === 'promote');
    if (!isFair) this.#around.harms.push(`${machine.host.instanceId} of ${this.name} suffered a ${how}`);
  }

  checkRoles(): void {
    if (this.a.service.state === 'active' && this.b.service.state === 'active')
      this.#around.harms.push(`${this.name} has two actives`);
  }
}

export class Machine {
  readonly pair: Pair;
  readonly host: Host;
  readonly service: ServiceModel;
  guard: GuardModel | undefined;
  /** No start brings it back. */
  isDestroyed = false;
  readonly #around: Surroundings;
  readonly #disk = { epoch: 0, rank: 0 };
  #clock: ProcessClock;

  constructor(around: Surroundings, pair: Pair, serial: number, zone: Zone) {
    this.#around = around;
    this.pair = pair;
    this.#clock = new ProcessClock(around.time);
    const eni = { interfaceId: `eni-${hex(serial)}`, privateIp: `10.0.${serial >> 8}.${serial & 255}` };
    this.host = { instanceId: `i-${hex(serial)}`, zone, ...eni, hasPublicIp: false };
    around.cloud.ec2.fleet.add({ ...this.host, interfaces: [{ ...eni, groups: ['sg-nodes'] }] });
    this.service = new ServiceModel(
      { kind: 'warm', scripts: ['kill'], promoteMs: 100, readyNeedsActive: false },
      {
        clock: () => this.#clock,
        dice: around.dice,
        obeying: (script) => pair.touch(this, script),
        changed: () => pair.checkRoles(),
        fence: () => 1,
      },
    );
    this.boot();
  }

  answer(path: string | undefined): Reading {
    return { kind: this.guard ? this.service.answer(path) : 'silent' };
  }

  boot(): void {
    if (this.isDestroyed) return;
    this.#clock = new ProcessClock(this.#around.time);
    this.guard = new GuardModel(this.service, this.#clock, this.#disk, this.#around.dice.id());
    this.service.become('standby', 'started');
  }

  powerOff(): void {
    this.#clock.kill();
    this.guard = undefined;
    this.#around.cloud.ssm.agentStopped(this.host.instanceId);
    this.service.become('down', 'no power');
  }
}
