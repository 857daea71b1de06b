import { Agent, callDeadline } from '../../../lib/agent/agent.ts';
import { DEFAULT_LEASE_MS } from '../../../lib/base/lease-timing.ts';
import { HOUR, MINUTE, SECOND } from '../../../lib/base/time.ts';
import { parseGuardReply } from '../../../lib/guard/protocol.ts';
import { WatchdogModel } from '../../../lib/local/model/watchdog.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { Table } from '../../../lib/store/table.ts';
import { ProcessClock } from '../engine/time.ts';
import type { SimNode } from './node.ts';
import { GROUP } from './setup.ts';
import type { World } from './world.ts';

/** A node's `understudy agent`, its systemd unit, and the watchdog, which runs on while the host is frozen. */
export class SimAgent {
  /** Its name on the link. */
  readonly caller: string;
  /** Whether the document has left its copy of the guard. */
  hasGuard = false;
  /** How many faults keep it from being started. */
  heldDown = 0;
  /** When it was last frozen or dead, with or without its host. */
  ailedAt = -Infinity;
  resets = 0;
  readonly #world: World;
  readonly #node: SimNode;
  readonly #watchdogMs: number | undefined;
  readonly #watchdog: WatchdogModel;
  #process?: { agent: Agent; clock: ProcessClock };

  constructor(world: World, node: SimNode, watchdogMs: number | undefined) {
    this.#world = world;
    this.#node = node;
    this.#watchdogMs = watchdogMs;
    this.caller = `agent ${node.name}`;
    const slow = new ProcessClock(world.time, 1 - world.setup.drift);
    this.#watchdog = new WatchdogModel(slow, watchdogMs ?? 0, () => this.#reset());
  }

  get isArmed(): boolean {
    return this.#watchdog.isOpen;
  }

  start(): void {
    if (this.#process || this.heldDown > 0 || !this.#node.powered) return;
    const { time, dice, link, setup } = this.#world;
    const { host, traits, name } = this.#node;
    const clock = new ProcessClock(time, 1 + dice.between(-1, 1) * setup.drift, dice.between(0, HOUR));
    clock.skewMs = traits.skewMs ?? 0;
    const leaseMs = DEFAULT_LEASE_MS;
    const client = link.client('table', this.caller, clock);
    const ports = {
      table: new Table(new DynamoStore(client, 'table', clock, callDeadline(leaseMs)), clock, dice),
      watchdog: this.#device(),
      guard: { isInstalled: () => this.hasGuard, run: this.#runGuard.bind(this, clock) },
      say: (news) =>
        this.#world.note(news.startsWith('Cannot') ? 'detail' : 'node', `agent ${name}: ${news}`),
    };
    const agent = new Agent(ports, { group: GROUP, instanceId: host.instanceId, leaseMs });
    this.#process = { agent, clock };
    this.ailedAt = Math.max(this.ailedAt, time.now());
    agent.start();
  }

  freeze(forMs: number): void {
    this.ailedAt = Math.max(this.ailedAt, this.#world.time.now() + forMs);
    this.#process?.clock.freeze(forMs);
  }

  kill(): void {
    this.#process?.clock.kill();
    this.#process = undefined;
    this.#watchdog.close();
  }

  /** SIGTERM. systemd starts it again afterwards, unless it is held down. */
  async stop(): Promise<void> {
    const stopping = this.#process;
    await stopping?.agent.stop();
    if (this.#process !== stopping) return;
    this.kill();
    this.start();
  }

  powerOff(): void {
    this.kill();
    this.#watchdog.powerOff();
  }

  get isAiling(): boolean {
    return !this.#process || this.#world.time.now() < this.ailedAt + 3 * (this.#watchdogMs ?? 0);
  }

  #device() {
    const watchdog = this.#watchdog;
    const watchdogMs = this.#watchdogMs;
    const trouble = watchdogMs ? undefined : 'it has no watchdog';
    return {
      examine: () => ({ watchdogMs, isWatchdogOpen: watchdog.isOpen, trouble }),
      feed: () => watchdogMs && watchdog.write('.'),
      stop() {
        if (watchdogMs) watchdog.write('V');
        watchdog.close();
      },
    };
  }

  /** The guard is a process of its own, so it goes on if the agent is frozen or killed. */
  async #runGuard(clock: ProcessClock, action, epoch, timeoutMs) {
    this.#world.checker.standingDown(this.#node);
    const stdout = await this.#node.runGuard({
      action,
      boot: 'none',
      epoch: String(epoch),
      deadline: String(Math.floor((clock.wallTime() + MINUTE) / SECOND)),
      timeout: String(Math.floor(timeoutMs / SECOND)),
    });
    await new Promise((resolve) => clock.after(20, () => resolve(undefined)));
    return parseGuardReply(stdout);
  }

  #reset(): void {
    const { checker, time, dice } = this.#world;
    this.resets++;
    checker.resetting(this.#node);
    this.#node.powerOff('its watchdog');
    time.after(dice.between(SECOND, 20 * SECOND), () => this.#node.boot());
  }
}
