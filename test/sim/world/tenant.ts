import { handleAdminCall } from '../../../lib/admin/admin.ts';
import { emptyState } from '../../../lib/failover/state/state.ts';
import { deployGroup, retireGroup } from '../../../lib/setup/deploy.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { storedForm, type StoredState } from '../../../lib/store/state-format.ts';
import { keys, Table } from '../../../lib/store/table.ts';
import { ProcessClock } from '../engine/time.ts';
import { GuardModel } from './guard.ts';
import { QUARANTINE, type SimNode } from './node.ts';
import { DOCUMENT } from './operator.ts';
import { ServiceModel } from './service.ts';
import { probeOf } from './setup.ts';
import { showing, type Shown } from './shown.ts';
import type { World } from './world.ts';

/** A further group on a world's own machines: a cold service with no kill, active on a to begin with. */
export class Tenant {
  readonly name: string;
  readonly services: Record<string, ServiceModel> = {};
  /** When it last had a fence open on each node. */
  readonly fencedAt = new Map<string, number>();
  readonly #world: World;
  readonly #ports;
  readonly #show;
  #deployment;
  #seen = { body: '', state: storedForm(emptyState()) };

  static async join(world: World, name: string, config = {}): Promise<Tenant> {
    const tenant = new Tenant(world, name);
    tenant.services.a.runAsActive('by hand');
    const byNode = (value) => Object.fromEntries(world.nodes.map((node) => [node.name, value(node.host)]));
    tenant.#deployment = {
      config: {
        nodes: byNode(({ instanceId }) => ({ instanceId })),
        health: probeOf(`/health/${name}`),
        service: { commands: { promote: 'promote', demote: 'demote' } },
        probeEvery: '1s',
        failAfter: { unhealthy: '2s' },
        firstActive: 'a',
        ...config,
      },
      hosts: byNode((host) => host),
      document: DOCUMENT,
      quarantineGroupId: QUARANTINE,
    };
    world.tenants.push(tenant);
    await tenant.deploy();
    await world.until(() => tenant.record.breadcrumb.proven.standby !== undefined);
    return tenant;
  }

  private constructor(world: World, name: string) {
    const { link, time, dice } = world;
    this.#world = world;
    this.name = name;
    this.#show = showing(world.table, name);
    this.#ports = {
      store: new DynamoStore(link.client('table', 'operator', time), 'table', time),
      clock: time,
      random: dice,
    };
    for (const node of world.nodes) this.#moveInto(node);
  }

  get shown(): Shown {
    return this.#show();
  }

  get record(): StoredState {
    const body = this.#world.table.peek(keys.state(this.name)) ?? '';
    if (body !== this.#seen.body) this.#seen = { body, state: JSON.parse(body) };
    return this.#seen.state;
  }

  look(): void {
    for (const node of Object.keys(this.record.breadcrumb.fences))
      this.fencedAt.set(node, this.#world.time.now());
  }

  /** The nodes that it works on. */
  get actives(): string[] {
    return Object.keys(this.services).filter((node) => this.services[node].state === 'active');
  }

  deploy(shard?: number): Promise<void> {
    const { store, clock, random } = this.#ports;
    return this.#world.finish(
      deployGroup(new Table(store, clock, random), this.name, { ...this.#deployment, shard }),
    );
  }

  retire(): Promise<unknown> {
    const { store, clock, random } = this.#ports;
    return this.#world.finish(retireGroup(new Table(store, clock, random), this.name));
  }

  request(wish): Promise<unknown> {
    return this.#world.finish(this.submit(wish));
  }

  submit(wish): Promise<unknown> {
    const call = { call: 'request', group: this.name, id: this.#world.dice.id(), by: 'operator', wish };
    return handleAdminCall(this.#ports, call, 'operate');
  }

  #moveInto(node: SimNode): void {
    const { time, dice, checker } = this.#world;
    const disk = { epoch: 0, rank: 0 };
    let clock, guard;
    const service = new ServiceModel(
      { kind: 'cold', scripts: [], promoteMs: 500, readyNeedsActive: false },
      {
        clock: () => clock,
        dice,
        obeying() {},
        fence: () => 1,
        changed: (what) => {
          this.#world.note('node', `${this.name} on ${node.name} ${what}`);
          if (this.actives.length > 1) checker.fail('two-actives', `${this.name} has two actives`);
        },
      },
    );
    this.services[node.name] = service;
    const newLife = () =>
      (guard = new GuardModel(service, (clock = new ProcessClock(time)), disk, dice.id()));
    newLife();

    const [runGuard, powerOff, answer] = [
      node.runGuard.bind(node),
      node.powerOff.bind(node),
      node.service.answer.bind(node.service),
    ];
    node.runGuard = (parameters) =>
      parameters.group === this.name ? guard.run(parameters) : runGuard(parameters);
    node.service.answer = (path) => (path === `/health/${this.name}` ? service.answer(path) : answer(path));
    node.powerOff = (why) => {
      clock.kill();
      service.become('down', why);
      newLife();
      powerOff(why);
    };
  }
}
