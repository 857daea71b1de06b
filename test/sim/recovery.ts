import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { Operation } from '../../lib/failover/state/operator.ts';
import type { Need } from '../../lib/failover/state/state.ts';
import type { GroupStatus } from '../../lib/status/api.ts';
import { stepDown } from './faults.ts';
import type { SimNode } from './world/node.ts';
import type { Tenant } from './world/tenant.ts';
import type { World } from './world/world.ts';

/** A late call and the doubt about it take five minutes each, and the longest back-offs a few more. */
export const CONVERGENCE_BOUND = 15 * MINUTE;
const OPERATOR_EVERY = 5 * SECOND;

/** Why the group has not converged, if it has not: one active with the addresses, and the rest ready standbys. */
export function disorder(world: World): string | undefined {
  const { nodes, checker, hasRoles } = world;
  const active = nodes.find((node) => node.serves);
  if (active?.instance.state !== 'running') return 'no node serves';
  if (active.service.epoch < checker.newest.epoch)
    return `the shared store refuses the old token of ${active.name}`;
  for (const node of nodes.filter((one) => one !== active)) {
    const { name, instance, service } = node;
    if (hasRoles && service.state === 'active') return `${name} is active too`;
    const sleep = world.record.breadcrumb.sleep?.[name];
    const isToRun =
      !sleep || sleep.objection !== undefined || (sleep.keptUntil ?? 0) > world.time.wallTime() + 10 * MINUTE;
    if (isToRun && (instance.state !== 'running' || !node.powered)) return `${name} is not running`;
    if (!isToRun && instance.state !== 'stopped') return `${name} has not been stopped`;
    if (!node.hasOwnGroups) return `${name} lacks its security groups`;
    if (!service.cold && !node.well) return `the service on ${name} is down`;
    if (node.copy.isStuck) return `${name} has not rejoined`;
    if (service.has('follow') && node.copy.upstream !== active)
      return `${name} does not follow ${active.name}`;
  }
  for (const { name, actives, record } of world.tenants) {
    const { takeover, fences } = record.breadcrumb;
    if (actives.length !== 1 || takeover || Object.keys(fences).length > 0) return `${name} has not settled`;
  }
  const misled = [...world.followers.values()].find(({ ip }) => ip !== active.host.privateIp);
  if (misled) return `follower ${misled.instanceId} does not know of ${active.name}`;
  if (world.record.breadcrumb.takeover || world.record.wishes.request)
    return 'the controller is still at work';
  return world.link.lateRequests > 0 ? 'a request has yet to land' : undefined;
}

/** Whether the controller has no takeover or fence left to finish, and no command to a daemon left to wait out. */
export function isIdle({ record }: World): boolean {
  const { takeover, fences, transitions } = record.breadcrumb;
  return !takeover && !transitions && Object.keys(fences).length === 0;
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

/** How long a need must have stood before the operator acts on it, since Understudy may yet get by without. */
const OPERATOR_WAITS = 20 * SECOND;

type Remedy = [why: string, act: () => unknown];

/** The time after faults have ended, in which an operator does what the codes in `status` ask, and little else. */
export class Recovery {
  /** The reasons for which the operator stepped in. */
  readonly interventions: string[] = [];
  readonly #world: World;
  #neededSince = new Map<string, number>();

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
        if (problem === undefined && !status?.needs.length && !this.#remedy(status as GroupStatus)) return;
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
      if (node.stoppedByHandAt !== undefined && node.instance.state === 'stopped')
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

  #remedy(status: GroupStatus): Remedy | undefined {
    const world = this.#world;
    const { operator, nodes, record, time } = world;
    const wish = (it: Operation) => () => operator.request(it);

    // The operator takes back what the operator did.
    if (!operator.isAsConfigured) return ['own deploy', () => operator.deploy()];
    if (status.paused) return ['own pause', wish({ verb: 'resume' })];
    if (status.scheduled) return ['own schedule', wish({ verb: 'cancel' })];
    const drained = nodes.find(({ name }) => status.nodes[name].drained);
    if (drained) return ['own drain', wish({ verb: 'undrain', node: drained.name })];
    const gone = nodes.find(({ instance }) => instance.state === 'terminated');
    const isProofWanted = status.needs.some(({ code }) => code === 'confirm-fenced');
    if (gone && !isProofWanted && (status.active || world.dice.chance(0.5)))
      return ['replace-instance', () => this.#replace(gone, status)];

    const since = status.needs.map(({ code, node }) => {
      const key = `${code} ${node}`;
      return [key, this.#neededSince.get(key) ?? time.now()] as const;
    });
    this.#neededSince = new Map(since);
    for (const [index, need] of status.needs.entries()) {
      const act = time.now() >= since[index][1] + OPERATOR_WAITS && this.#meet(need, status);
      // One that cannot be met yet must not keep the operator from the others.
      if (act && since.length > 1) this.#neededSince.delete(since[index][0]);
      if (act) return [need.code, act];
    }
    for (const tenant of world.tenants) {
      const [{ code, node } = { code: '', node: '' }] = tenant.record.needs ?? [];
      if (code === 'resume') return [code, () => tenant.submit({ verb: 'resume' })];
      if (code === 'confirm-fenced' && node)
        return [code, () => this.#vouchForTenant(tenant, world.node(node))];
    }

    // The record of a fence was lost with the table, or dropped on the operator's word.
    const isAstray = ({ acts, copy, service }: SimNode) =>
      copy.isStuck || (service.has('follow') && !acts && copy.upstream?.name !== status.active);
    // Likewise, one that came back in its old role, and left it again between two probes.
    const actedUnseen = ({ copy: { term } }: SimNode) =>
      term.why === 'started' && term.standing === 'unknown';
    const stranded = nodes.find(
      (node) =>
        (node.offTheRecord || (actedUnseen(node) && node.copy.isStuck)) &&
        !record.breadcrumb.fences[node.name] &&
        status.needs.length === 0 &&
        (this.#isLeftStopped(node) || !node.hasOwnGroups || (status.active && isAstray(node))),
    );
    return stranded && ['record lost', () => this.#releaseByHand(stranded)];
  }

  #meet({ code, node = '' }: Need, status: GroupStatus): (() => unknown) | undefined {
    const world = this.#world;
    const { operator, cloud } = world;
    switch (code) {
      case 'confirm-fenced':
        return () => operator.vouchFor(world.node(node), code);
      case 'fence':
      case 'rejoin':
        return () => operator.request({ verb: code, node });
      case 'resume':
        return () => operator.request({ verb: code });
      case 'accept-loss':
      case 'name-active':
      case 'check-probes':
        return () => this.#nameActive(status, code === 'accept-loss' ? node : '');
      case 'leave-quarantine':
      case 'start-instance':
        return world.node(node).offTheRecord ? () => this.#releaseByHand(world.node(node)) : undefined;
      case 'check-volume':
        return () => world.node(node).acts && world.inject(stepDown(node));
      case 'free-volume':
        return () => {
          for (const volume of cloud.ec2.volumes.all.values())
            for (const { instance } of volume.attachments)
              if (!world.nodes.some((one) => one.instance === instance))
                cloud.ec2.volumes.detach(volume, instance, true);
        };
      case 'free-address':
        return () => {
          const isStray = (address) =>
            !world.nodes.some(({ host }) => host.instanceId === cloud.addresses.holder(address));
          for (const address of world.addresses.filter(isStray)) cloud.addresses.remove(address);
        };
      default:
        return undefined;
    }
  }

  /** Names the node that acts as active, or else the one with the most data. */
  #nameActive(status: GroupStatus, suggested: string): Promise<unknown> {
    const { nodes, operator, setup, dice, record } = this.#world;
    const stranded = nodes.find(
      (node) => node.offTheRecord && (node.instance.state === 'stopped' || !node.hasOwnGroups),
    );
    if (stranded && !record.breadcrumb.fences[stranded.name]?.liftedAt) this.#releaseByHand(stranded);
    // What a node did before Understudy had adopted any is on no record.
    if (record.breadcrumb.served === undefined)
      for (const node of nodes) node.offTheRecord ||= node.copy.hasActed;
    // A standby that is kept stopped is the way out when the active is dead.
    const mayWake = (name: string) => status.active !== null && status.nodes[name]?.sleep?.phase === 'asleep';
    const eligible = nodes.filter(
      ({ name, powered, acts }) =>
        (powered || mayWake(name)) && (name !== status.active || !acts) && setup.nodes[name].priority !== 0,
    );
    const [richest] = eligible.toSorted((one, other) => other.copy.rows.length - one.copy.rows.length);
    // A node whose health nobody can judge would be refused.
    const isUnjudged = ({ name }: SimNode) => Number(status.nodes[name]?.health === 'unknown');
    const acting = eligible
      .filter(({ acts }) => acts)
      .toSorted((one, other) => isUnjudged(one) - isUnjudged(other));
    const to =
      acting.find(({ name }) => !record.breadcrumb.fences[name]) ??
      acting[0] ??
      (dice.chance(0.6) ? richest : dice.pick(eligible));
    return operator.request({ verb: 'failover', to: suggested || to?.name, allowNotReady: true });
  }

  async #vouchForTenant(tenant: Tenant, node: SimNode): Promise<void> {
    tenant.services[node.name].become('down', 'the operator makes sure');
    await tenant.submit({ verb: 'confirm-fenced', node: node.name });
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

  #isLeftStopped({ name, instance }: SimNode): boolean {
    return instance.state === 'stopped' && !this.#world.shown.asleep.includes(name);
  }

  #releaseByHand(node: SimNode): void {
    if (node.service.state === 'active' && !node.hasOwnGroups) node.service.become('down', 'by hand');
    if (node.instance.state === 'stopped') this.#world.cloud.ec2.fleet.start(node.instance);
    node.giveBackGroups();
    const active = this.#world.nodes.find(({ acts }) => acts);
    if (active && active !== node) node.copy.rejoin(active);
  }
}
