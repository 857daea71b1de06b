import { SECOND } from '../../lib/base/time.ts';
import type { Hazards } from '../../lib/local/model/context.ts';
import type { VolumeFault } from '../../lib/local/model/volumes.ts';
import type { Weather } from './engine/link.ts';
import type { Backup } from './engine/table.ts';
import { GuardlessDaemon } from './world/daemons.ts';
import type { SimNode } from './world/node.ts';
import type { ServiceModel } from './world/service.ts';
import type { SetModel } from './world/set.ts';
import type { World } from './world/world.ts';

export interface Fault {
  what: string;
  /** The safeguards that it may knock out, for the checker. */
  troubles?: ('watchers' | 'ssm')[];
  /** Returns what undoes it, if anything does. */
  begin(world: World): (() => void) | void;
}

function onNode(
  name: string,
  what: string,
  begin: (node: SimNode, world: World) => (() => void) | void,
): Fault {
  return { what: `${name} ${what}`, begin: (world) => begin(world.node(name), world) };
}

function setting<Target extends object>(target: Target, changes: Partial<Target>, usual: Partial<Target>) {
  Object.assign(target, changes);
  return () => void Object.assign(target, usual);
}

// --- The service ---

export const crash = (name: string) =>
  onNode(name, 'crashes', (node) => {
    node.service.become('down', 'crashed');
    return () => node.startService();
  });

export const crashMember = (name: string, member: string) =>
  onNode(name, `loses the member ${member}`, ({ service }) => (service as SetModel).end(member, 'crashed'));

function ailment(flag: 'hung' | 'sick' | 'lagging', what: string) {
  return (name: string) =>
    onNode(name, what, ({ service }) => {
      if (service.state !== 'down' && (flag !== 'sick' || service.mayBeSick))
        return setting(service, { [flag]: true }, { [flag]: false });
      return undefined;
    });
}

export const hang = ailment('hung', 'hangs');
export const sicken = ailment('sick', 'says that it is sick');
export const lag = ailment('lagging', 'falls behind');

export const listenLocally = (name: string) =>
  onNode(name, 'listens on the loopback address alone', ({ service }) =>
    setting(service, { isLocal: true }, { isLocal: false }),
  );

export const answerSlowly = (name: string, answerMs: (path: string) => number) =>
  onNode(name, 'is slow to answer', ({ service }) => setting(service, { answerMs }, { answerMs: () => 2 }));

/** It is sick for most of each cycle. */
export const flap = (name: string, sickMs: number, wellMs: number) =>
  onNode(
    name,
    `is sick for ${Math.round(sickMs)} ms in every ${Math.round(sickMs + wellMs)}`,
    ({ service }, { time }) => {
      let cancel: () => void;
      const turn = (sick: boolean) => {
        service.sick = sick && service.state !== 'down' && service.mayBeSick;
        cancel = time.after(sick ? sickMs : wellMs, () => turn(!sick));
      };
      turn(true);
      return () => {
        cancel();
        service.sick = false;
      };
    },
  );

/** Something that every node depends on fails. When it is back, the active is the last to recover. */
export const sharedTrouble = (fault: (name: string) => Fault, laterMs: number): Fault => ({
  what: `every node is struck at once, and the active recovers ${Math.round(laterMs)} ms after the rest`,
  begin(world) {
    const heals = world.nodes.map((node) => [node.acts, world.inject(fault(node.name))] as const);
    return () => {
      for (const [isActive, heal] of heals) world.time.after(isActive ? laterMs : 0, heal);
    };
  },
});

/** Its supervisor, or a person, has it back in a moment. */
export const restart = (name: string, afterMs: number) =>
  onNode(name, `restarts within ${Math.round(afterMs)} ms`, (node, { time }) => {
    node.service.become('down', 'restarting');
    time.after(afterMs, () => node.startService());
  });

export const badFollow = (name: string) =>
  onNode(name, 'has a follow command that fails', ({ service }) =>
    setting(service, { following: 'fails' }, { following: 'works' }),
  );

export const badPromotion = (name: string, how: ServiceModel['promotion']) =>
  onNode(name, `has a promote command that ${how}`, ({ service }) =>
    setting(service, { promotion: how }, { promotion: 'works' }),
  );

export const badDemotion = (name: string, how: ServiceModel['demotion']) =>
  onNode(name, `has a demote command that ${how}`, ({ service }) =>
    setting(service, { demotion: how }, { demotion: 'works' }),
  );

/** Transitions that are sent to it meanwhile arrive this much later, as after lost packets. */
export const delayTransitions = (name: string, delayMs: number) =>
  onNode(name, `gets its transitions ${Math.round(delayMs)} ms late`, ({ service }) =>
    service instanceof GuardlessDaemon ? setting(service, { delayMs }, { delayMs: 0 }) : undefined,
  );

export const stepDown = (name: string) =>
  onNode(name, 'steps down by itself', ({ service }) => {
    if (service.state === 'active') service.become(service.cold ? 'down' : 'standby', 'by itself');
  });

export const activateByHand = (name: string) =>
  onNode(name, 'is made active by hand', (node, world) => {
    if (!node.powered || node.acts || !world.hasRoles) return;
    for (const each of world.nodes) each.offTheRecord = true;
    world.checker.commits.excuse();
    world.activateByHand(node);
    // Where `ready` would hide that a standby copies nobody, whoever starts the first active sets the standbys up too.
    const { ready, position } = world.probes;
    const isFirst = world.nodes.every((each) => each === node || !each.copy.hasActed);
    if (isFirst && ready && !position && !world.setup.service.readyNeedsActive)
      for (const each of world.nodes) if (each !== node) each.copy.upstream ??= node;
  });

/** A pause, such as for garbage collection, that is too short to be a failure. It must not be taken for one. */
export const blip = (name: string, forMs: number) =>
  onNode(name, `pauses for ${Math.round(forMs)} ms`, (node, world) => {
    if (!node.serves || !world.checker.isProtecting) return;
    node.blipping = true;
    node.freeze(forMs);
    world.time.after(forMs, () => (node.blipping = false));
  });

// --- The machine ---

/** EC2 goes on calling it `running`. A stop and a start bring it back on another host. */
export const loseHost = (name: string) =>
  onNode(name, 'loses its host', (node) => {
    node.powerOff('host lost');
    return () => node.boot();
  });

export const freezeHost = (name: string, forMs: number) =>
  onNode(name, `freezes whole for ${Math.round(forMs)} ms`, (node) => {
    node.blipping = false;
    node.freeze(forMs);
  });

export const stopByHand = (name: string) =>
  onNode(name, 'is stopped by hand', (node, { cloud, time }) => {
    if (node.instance.state !== 'running') return undefined;
    node.stoppedByHandAt = time.now();
    node.isShuttingDown = true;
    node.service.become('down', 'shutting down');
    cloud.ec2.fleet.stop(node.instance, false);
    return undefined;
  });

export const startByHand = (name: string) =>
  onNode(name, 'is started by hand', ({ instance }, { cloud }) => {
    if (instance.state === 'stopped') cloud.ec2.fleet.start(instance);
  });

export const lackCapacity = (name: string, how: 'refused' | 'falls-back') =>
  onNode(name, `finds no room in EC2 (${how})`, ({ instance }) =>
    setting(instance, { noCapacity: how }, { noCapacity: undefined }),
  );

export const terminate = (name: string) =>
  onNode(name, 'is terminated', (node, { cloud }) => cloud.ec2.fleet.terminate(node.instance));

/** A Spot Instance is marked for interruption, and any other gets maintenance. Healing withdraws the notice. */
export const giveNotice = (name: string, aheadMs: number) =>
  onNode(name, 'gets a notice from EC2', (node, { time }) => {
    const { instance } = node;
    const event = { Code: 'system-reboot' as const, NotBefore: new Date(time.wallTime() + aheadMs) };
    if (instance.spot) instance.isInterrupted = true;
    else instance.events = [event];
    node.noticeEndedAt = Infinity;
    return () => {
      instance.isInterrupted = false;
      instance.events = [{ ...event, Description: '[Canceled] scheduled reboot' }];
      node.noticeEndedAt = time.now();
    };
  });

export const loseAgent = (name: string) =>
  onNode(name, 'loses its SSM agent', (node) => {
    node.agentTroubles++;
    return () => node.agentTroubles--;
  });

/** The next command that is sent to it is held up on the node, and runs once this is healed. */
export const holdCommand = (name: string) =>
  onNode(name, 'is slow to run its next command', (node) => {
    const run = node.runGuard.bind(node);
    let letGo = () => {};
    const held = new Promise<void>((resolve) => (letGo = resolve));
    node.runGuard = (parameters) => {
      if (parameters.action === 'inspect') return run(parameters);
      node.runGuard = run;
      return held.then(() => run(parameters));
    };
    return letGo;
  });

// --- The volumes ---

export const troubleVolume = (fault: VolumeFault): Fault => ({
  what: `the first volume is in trouble (${fault})`,
  begin({ cloud, volumes }) {
    cloud.ec2.volumes.inject(volumes.ids[0], fault);
    return () => cloud.ec2.volumes.heal(volumes.ids[0], fault);
  },
});

/** Only a kill can then unmount the volumes. */
export const holdFileOpen = (name: string) =>
  onNode(name, 'has a stray process on its volumes', (node, { volumes: { busy } }) => {
    busy.push(node);
    return () => void busy.splice(busy.indexOf(node), 1);
  });

// --- The agent of a group that uses `lease` ---

export const freezeLeaseAgent = (name: string, forMs: number) =>
  onNode(name, `has its lease agent frozen for ${Math.round(forMs)} ms`, (node) =>
    node.leaseAgent?.freeze(forMs),
  );

/** By SIGKILL, or cleanly by SIGTERM. It is started again when healed. */
export const endLeaseAgent = (name: string, how: 'kill' | 'stop') =>
  onNode(name, `suffers a ${how} of its lease agent`, ({ leaseAgent: agent }) => {
    if (!agent) return undefined;
    agent.heldDown++;
    void agent[how]();
    return () => {
      agent.heldDown--;
      agent.start();
    };
  });

export const cutFromTable = (name: string) =>
  onNode(name, 'cannot reach the table', ({ leaseAgent }, world) =>
    leaseAgent
      ? weather({ service: 'table', caller: leaseAgent.caller, dropped: 1 }).begin(world)
      : undefined,
  );

// --- The network ---

/** Probes get no answer, while the node works on and still hears SSM. Without names, no watcher's get through. */
export const hide = (name: string, ...watchers: string[]) =>
  onNode(name, `is hidden from ${watchers.join(' and ') || 'the watchers'}`, ({ hiddenFrom }, world) => {
    const blind = watchers.length > 0 ? watchers : world.setup.watchers;
    hiddenFrom.push(...blind);
    return () => blind.forEach((watcher) => hiddenFrom.splice(hiddenFrom.indexOf(watcher), 1));
  });

export const cutFromPeers = (name: string) =>
  onNode(name, 'cannot reach the other nodes', (node) => {
    node.cutOff++;
    return () => node.cutOff--;
  });

/** The node works on for its own clients, out of reach of probes, SSM, the table and its standbys alike. */
export const partition = (name: string) =>
  together(`${name} is partitioned`, () => [
    hide(name),
    loseAgent(name),
    cutFromTable(name),
    cutFromPeers(name),
  ]);

export const blind = (watcher: string) =>
  together(`watcher ${watcher} reaches no node`, ({ nodes }) => nodes.map(({ name }) => hide(name, watcher)));

export const moveAddressByHand = (to: string | undefined): Fault => ({
  what: `an address is moved by hand to ${to ?? 'no node'}`,
  begin(world) {
    const node = to === undefined ? undefined : world.node(to);
    // Without roles, the address is the role.
    if (!world.hasRoles) world.checker.excuse();
    for (const address of world.addresses.slice(0, 1)) {
      if (node && node.instance.state !== 'terminated') world.placeAddress(address, node);
      else world.cloud.addresses.remove(address);
    }
  },
});

// --- The neighbours ---

/** A service that will not step down has its host fenced, which the group must first make way for. */
export const troubleTenant = (index: number, how: 'crashes' | 'sticks'): Fault => ({
  what: `tenant ${index} ${how}`,
  begin({ tenants }) {
    const service = Object.values(tenants[index].services).find(({ state }) => state === 'active');
    if (how === 'crashes') return service?.become('down', 'crashed');
    return service && setting(service, { sick: true, demotion: 'fails' }, { sick: false, demotion: 'works' });
  },
});

export const loseFollower = (id: string): Fault => ({
  what: `follower ${id} is away`,
  begin: ({ followers }) =>
    setting(followers.get(id) as object, { agentReachable: false }, { agentReachable: true }),
});

// --- The watchers ---

/** Its invocations die, and its schedule does not fire until it is healed. */
export const killWatcher = (name: string): Fault => ({
  what: `watcher ${name} is killed`,
  troubles: ['watchers'],
  begin(world) {
    world.watcher(name).kill();
    return skipSchedule(name).begin(world);
  },
});

export const skipSchedule = (name: string): Fault => ({
  what: `the schedule of watcher ${name} does not fire`,
  troubles: ['watchers'],
  begin(world) {
    const watcher = world.watcher(name);
    watcher.skipping++;
    return () => {
      watcher.skipping--;
      watcher.invoke();
    };
  },
});

/** It is no trouble of the watchers', so each keeps its veto. */
export const breakWaker = (): Fault => ({
  what: 'nothing reaches the waker',
  begin({ waker }) {
    waker.broken++;
    return () => waker.broken--;
  },
});

export const doubleWatcher = (name: string): Fault => ({
  what: `watcher ${name} is invoked twice more`,
  begin(world) {
    world.watcher(name).invoke();
    world.time.after(world.dice.between(0, SECOND), () => world.watcher(name).invoke());
  },
});

/** Heal it no sooner than `forMs`. */
export const freezeWatcher = (name: string, forMs: number): Fault => ({
  what: `watcher ${name} freezes for ${Math.round(forMs)} ms`,
  troubles: ['watchers'],
  begin: (world) => world.watcher(name).invocations.forEach((clock) => clock.freeze(forMs)),
});

export const breakProber = (name: string): Fault => ({
  what: `watcher ${name} cannot open sockets`,
  troubles: ['watchers'],
  begin(world) {
    world.watcher(name).erring++;
    return () => world.watcher(name).erring--;
  },
});

// --- AWS ---

export const weather = (conditions: Weather): Fault => ({
  what: `calls suffer ${JSON.stringify(conditions)}`,
  troubles:
    conditions.service === 'ec2'
      ? []
      : conditions.service === 'ssm'
        ? ['ssm']
        : conditions.service
          ? ['watchers']
          : ['watchers', 'ssm'],
  begin({ link }) {
    link.weather.add(conditions);
    return () => void link.weather.delete(conditions);
  },
});

export const hazards = (changes: Partial<Hazards>): Fault => ({
  what: `AWS turns awkward: ${JSON.stringify(changes)}`,
  troubles: changes.lateChance || changes.throttleChance ? ['ssm'] : [],
  begin: ({ cloud, usualHazards }) =>
    setting(
      cloud.hazards,
      changes,
      Object.fromEntries(Object.keys(changes).map((key) => [key, usualHazards[key]])),
    ),
});

export const failEc2InZone = (zone: string): Fault => ({
  what: `EC2 fails for zone ${zone}`,
  begin({ cloud }) {
    cloud.hazards.failedZones.add(zone);
    return () => void cloud.hazards.failedZones.delete(zone);
  },
});

/** Its watcher is gone and EC2 fails for it. Its nodes are dead, or only cut off. */
export const loseZone = (zone: string, nodeFault: (name: string) => Fault = loseHost): Fault => ({
  ...together(`zone ${zone} is lost`, ({ nodes }) => [
    killWatcher(zone),
    failEc2InZone(zone),
    ...nodes.filter(({ host }) => host.zone === zone).map(({ name }) => nodeFault(name)),
  ]),
  troubles: ['watchers'],
});

/** The table is gone until healed, and then comes back as it was in the backup. */
export const restoreTable = (backup: Backup): Fault => ({
  what: 'the table is deleted, to be restored from a backup',
  troubles: ['watchers'],
  begin({ table, nodes }) {
    table.exists = false;
    for (const node of nodes) node.offTheRecord = true;
    return () => table.restore(backup);
  },
});

function together(what: string, parts: (world: World) => Fault[]): Fault {
  return {
    what,
    begin(world) {
      const undos = parts(world).map((fault) => fault.begin(world));
      return () => undos.forEach((undo) => undo?.());
    },
  };
}
