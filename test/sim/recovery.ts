import { addressName } from '../../lib/core/address-spec.ts';
import type { GroupStatus } from '../../lib/core/admin-api.ts';
import { NOT_READY } from '../../lib/failover/candidates.ts';
import { MINUTE, SECOND } from '../../lib/core/time.ts';
import type { Wish } from '../../lib/core/wishes.ts';
import type { SimNode } from './world/node.ts';
import type { World } from './world/world.ts';

/** A late call and the doubt about it take five minutes each, and the longest back-offs a few more. */
export const CONVERGENCE_BOUND = 15 * MINUTE;
const OPERATOR_EVERY = 5 * SECOND;

/** Why the group has not converged, if it has not: one active with the addresses, and the rest ready standbys. */
export function disorder(world: World): string | undefined {
  const { nodes, record, checker, hasRoles } = world;
  const active = nodes.find((node) => node.serves);
  if (active?.instance.state !== 'running') return 'no node serves';
  if (active.service.epoch < checker.newest.epoch)
    return `the shared store refuses the old token of ${active.name}`;
  for (const node of nodes.filter((one) => one !== active)) {
    const { name, instance, service } = node;
    if (hasRoles && service.state === 'active') return `${name} is active too`;
    if (instance.state !== 'running' || !node.powered) return `${name} is not running`;
    if (!node.hasOwnGroups) return `${name} lacks its security groups`;
    if (!service.cold && !node.well) return `the service on ${name} is down`;
    if (service.diverged) return `${name} has not caught up`;
  }
  if (record.breadcrumb.takeover || record.wishes.request) return 'the controller is still at work';
  return world.link.lateRequests > 0 ? 'a request has yet to land' : undefined;
}

function misreport(world: World, status: GroupStatus): string | undefined {
  if (status.active !== world.active) return `status names ${status.active} as the active`;
  for (const [name, { role, ready, obstacle }] of Object.entries(status.nodes)) {
    const isFit =
      role === 'active' || (role === 'standby' && (ready || world.setup.nodes[name].priority === 0));
    if (!isFit) return `status says that ${name} is ${role}: ${obstacle}`;
  }
  const alarms = status.alarms.filter((alarm) => alarm !== 'flapping');
  return alarms.length > 0 ? `alarms are raised: ${alarms.join(', ')}` : undefined;
}

/** The time after faults have ended, in which an operator steps in only for the reasons in `#remedy`. */
export class Recovery {
  /** The reasons for which the operator stepped in. */
  readonly interventions: string[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Heals every fault, and runs until the group has converged. Rejects if it does not within the bound. */
  async converge(): Promise<void> {
    const world = this.#world;
    for (const heal of world.faults.values()) heal();
    world.note('fault', 'faults have ended');
    const deadline = world.time.now() + CONVERGENCE_BOUND;
    let lookedAt = world.time.now();
    for (;;) {
      this.#tendMachines();
      let problem = disorder(world);
      if (problem === undefined || world.time.now() >= lookedAt + OPERATOR_EVERY) {
        const status = await world.finish(world.operator.status().catch(() => undefined));
        problem = disorder(world) ?? (status ? misreport(world, status) : 'there is no status');
        if (problem === undefined && !this.#remedy(status as GroupStatus)) return;
        if (world.time.now() >= lookedAt + OPERATOR_EVERY) {
          await this.#stepIn(status);
          lookedAt = world.time.now();
        }
      }
      if (world.time.now() > deadline)
        world.checker.fail('convergence', `${problem}; "${world.record.reason}"`);
      await world.run(SECOND);
    }
  }

  /** What supervisors and owners do regardless of Understudy. */
  #tendMachines(): void {
    for (const node of this.#world.nodes) {
      node.boot();
      node.startService();
      if (!node.stoppedByHand || node.instance.state !== 'stopped') continue;
      node.stoppedByHand = false;
      this.#world.cloud.ec2.fleet.start(node.instance);
    }
  }

  async #stepIn(status: GroupStatus | undefined): Promise<void> {
    const world = this.#world;
    // A restored table may be from before the group was deployed.
    const [why, act] = status ? (this.#remedy(status) ?? []) : ['own deploy', () => world.operator.deploy()];
    if (!why || !act) return;
    if (!this.interventions.includes(why)) this.interventions.push(why);
    world.note('operator', `steps in: ${why}`);
    const work = Promise.resolve(act()).catch((error: Error) =>
      world.note('operator', `is told: ${error.message}`),
    );
    await world.finish(work, CONVERGENCE_BOUND).catch((error: unknown) => {
      if (world.checker.violation) throw error;
      world.checker.fail('convergence', `the operator's remedy (${why}) was never answered`);
    });
  }

  #remedy(status: GroupStatus): [why: string, act: () => unknown] | undefined {
    const world = this.#world;
    const { operator, nodes, record } = world;
    const { reason, alarms } = status;
    const wish = (it: Wish) => () => operator.request(it);
    const { fences } = record.breadcrumb;

    // The operator takes back what the operator did.
    if (!operator.isAsConfigured) return ['own deploy', () => operator.deploy()];
    if (status.paused) return ['own pause', wish({ verb: 'resume' })];
    if (status.scheduled) return ['own schedule', wish({ verb: 'cancel' })];
    const drained = nodes.find(({ name }) => status.nodes[name].drained);
    if (drained) return ['own drain', wish({ verb: 'undrain', node: drained.name })];

    // Understudy has raised an alarm, and names the remedy.
    const unfenced = alarms.includes('stuck') ? /confirm-fenced \S+ (\w+)/.exec(reason)?.[1] : undefined;
    if (unfenced)
      return ['no proof of a fence', () => operator.vouchFor(world.node(unfenced), 'confirm-fenced')];
    if (
      alarms.includes('stuck') &&
      /name the active|never passed these probes|has ever passed/.test(reason)
    ) {
      return ['cannot tell who is active', () => this.#nameActive(status)];
    }
    const quarantined = alarms.includes('stuck')
      ? /(\w+) is active but in quarantine/.exec(reason)?.[1]
      : undefined;
    if (quarantined && world.node(quarantined).offTheRecord)
      return ['record lost', () => this.#releaseByHand(world.node(quarantined))];
    const stray = world.addresses.find((address) => reason.startsWith(`${addressName(address)} is held by`));
    if (stray && alarms.includes('stuck'))
      return ['address on a former node', () => world.cloud.addresses.remove(stray)];
    const rogue = alarms.includes('stuck') ? /understudy fence \S+ (\w+)/.exec(reason)?.[1] : undefined;
    if (rogue) return ['unproven role probe', wish({ verb: 'fence', node: rogue })];
    if (alarms.includes('flapping') && reason.includes('understudy resume'))
      return ['flapping', wish({ verb: 'resume' })];

    // Understudy was told to wait, or cannot make instances.
    const held = nodes.find((node) => this.#awaitsRejoin(node));
    if (held && !status.takeover) return ['manual rejoin', wish({ verb: 'rejoin', node: held.name })];
    const gone = nodes.find(({ instance }) => instance.state === 'terminated');
    if (gone) return ['instance terminated', () => this.#replace(gone, status)];

    // Only an operator may accept the loss of data.
    // A promotion that landed without a verdict is unknown to Understudy, which goes by the one before.
    const served = nodes.find(({ name }) => name === record.breadcrumb.served);
    const isNewestOut = [world.checker.lastPromoted, served].some(
      (node) => node && (node.instance.state === 'terminated' || world.setup.nodes[node.name].priority === 0),
    );
    const isDataInDoubt = isNewestOut || nodes.some((node) => node.offTheRecord);
    if (alarms.includes('no-active') && reason.includes(NOT_READY) && isDataInDoubt) {
      return ['no standby is caught up', () => this.#nameActive(status)];
    }

    // The record of a fence was lost with the table, or dropped on the operator's word.
    const stranded = nodes.find(
      (node) =>
        node.offTheRecord &&
        !fences[node.name] &&
        (node.instance.state === 'stopped' || !node.hasOwnGroups || node.service.diverged),
    );
    return stranded && ['record lost', () => this.#releaseByHand(stranded)];
  }

  #awaitsRejoin({ name }: SimNode): boolean {
    const fence = this.#world.record.breadcrumb.fences[name];
    if (!fence || fence.terminated || fence.rejoin === 'asked') return false;
    return fence.rejoin === 'held' || this.#world.setup.config.rejoin === 'manual';
  }

  #nameActive(status: GroupStatus): Promise<unknown> {
    const { nodes, operator } = this.#world;
    const stranded = nodes.find(
      (node) => node.offTheRecord && (node.instance.state === 'stopped' || !node.hasOwnGroups),
    );
    if (stranded) this.#releaseByHand(stranded);
    const eligible = nodes.filter(
      ({ name, powered }) =>
        powered && name !== status.active && this.#world.setup.nodes[name].priority !== 0,
    );
    const to = eligible.find(({ acts }) => acts) ?? this.#world.dice.pick(eligible);
    const held = (to ? [to] : nodes).find((node) => this.#awaitsRejoin(node));
    if (held && this.#world.record.breadcrumb.table !== undefined && status.active)
      return operator.request({ verb: 'rejoin', node: held.name });
    const gone = nodes.find(({ instance }) => instance.state === 'terminated');
    return gone && !to
      ? this.#replace(gone, status)
      : operator.request({ verb: 'failover', to: to?.name, allowNotReady: true });
  }

  async #replace(gone: SimNode, status: GroupStatus): Promise<void> {
    const world = this.#world;
    if (status.nodes[gone.name].role === 'rejoining')
      await world.operator.ask({ verb: 'confirm-fenced', node: gone.name });
    if (status.active === gone.name) await world.operator.ask({ verb: 'forget', node: gone.name });
    const fresh =
      world.machines.findLast((one) => one.name === gone.name && one.instance.state === 'running') ??
      world.launch(gone.name);
    const nodes = world.nodes.map((node) => (node === gone ? fresh : node));
    await world.operator.deploy({}, nodes);
    world.nodes = nodes;
  }

  #releaseByHand(node: SimNode): void {
    if (node.service.state === 'active' && !node.hasOwnGroups) node.service.become('down', 'by hand');
    if (node.instance.state === 'stopped') this.#world.cloud.ec2.fleet.start(node.instance);
    node.giveBackGroups();
    node.service.diverged = false;
  }
}
