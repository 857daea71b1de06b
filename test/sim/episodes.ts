import { MINUTE, SECOND } from '../../lib/base/time.ts';
import type { Dice } from './engine/dice.ts';
import * as faults from './faults.ts';
import type { Recovery } from './recovery.ts';
import type { SimNode } from './world/node.ts';
import type { Replica } from './world/replica.ts';
import { type Options, PORT, probeOf } from './world/setup.ts';
import type { World } from './world/world.ts';

// Amid many faults, any outage can be explained. An episode strikes a settled group with one, under default
// settings, and holds the outage that clients see to a stated bound.

/** Beyond the service's own time to step down and to start: detection, SSM's deliveries and the address. */
const GENTLE_MOVE = 8 * SECOND;
/** The wait before a hard fence, a slow demotion that precedes it, and EC2's stop. */
const HARD_MOVE = 45 * SECOND;
/** The wait before a stop, the candidate's answer through SSM, and EC2's calls. */
const STOP_DUE = 14 * SECOND;
/** To see that a synchronous standby is gone, and to tell the active. */
const STANDBY_GIVEN_UP = 12 * SECOND;
/** The wait before a forced detach, and EC2's detach and attach. */
const INTERFACE_MOVE = 18 * SECOND;
const RELAPSING_MOVE = MINUTE;
const START_MS = MINUTE;

/** Default thresholds and fencing, and instances that can be stopped. */
export function calm(dice: Dice, anyWorld: Options): Options {
  if (['postgres', 'redis'].includes(anyWorld.service?.kind ?? '')) return calmDatabase(dice, anyWorld);
  const aim = dice.chance(0.16)
    ? dice.pick([withThreeCopies, withThreeCopies, withThreeCopies, withStoppingDemotion])
    : undefined;
  const drawn = aim?.(dice, anyWorld) ?? anyWorld;
  const { ready, position, firstActive } = drawn.config ?? {};
  const names = Object.keys(drawn.nodes ?? {}).slice(0, 3);
  const kind = aim ? 'warm' : dice.pick(['warm', 'warm', 'warm', 'cold', 'systemd'] as const);
  const isWarm = kind === 'warm' && drawn.service?.kind === 'warm';
  const slowly = dice.pick([
    {},
    {},
    {},
    { stepDownMs: 15 * SECOND },
    { promoteMs: isWarm ? 100 : 20 * SECOND },
  ]);
  const service = isWarm
    ? { ...drawn.service, remembersRole: false }
    : { kind: kind === 'warm' ? 'cold' : kind };
  return {
    seed: drawn.seed,
    service: { ...service, ...slowly },
    nodes: Object.fromEntries(names.map((name) => [name, { lagMs: drawn.nodes?.[name].lagMs }])),
    restartMs: drawn.restartMs,
    addresses: dice.chance(0.8) ? ['elasticIp'] : [],
    config: isWarm
      ? { ready, position, firstActive, ...(dice.chance(0.25) && { health: { tcp: { port: PORT } } }) }
      : {},
    hazards: { staleReadChance: 0, osShutdown: [15 * SECOND, 30 * SECOND] },
  };
}

function calmDatabase(dice: Dice, { seed, service, nodes = {}, restartMs }: Options): Options {
  return {
    seed,
    service: { ...service, portMs: undefined, stepDownMs: undefined },
    nodes: Object.fromEntries(Object.entries(nodes).map(([name, { lagMs }]) => [name, { lagMs }])),
    restartMs,
    addresses: dice.chance(0.8) ? ['elasticIp'] : [],
    hazards: { staleReadChance: 0, osShutdown: [15 * SECOND, 30 * SECOND] },
  };
}

/** Some rules need three replicas, `follow` and a `ready` probe at once, which chance alone seldom draws. */
function withThreeCopies(dice: Dice, drawn: Options): Options {
  return {
    ...drawn,
    nodes: { a: {}, b: {}, c: {}, ...drawn.nodes },
    service: { kind: 'warm', scripts: ['kill', 'rejoin', 'follow'], restartsEmpty: dice.chance(0.5) },
    config: { ready: probeOf('/ready'), ...(dice.chance(0.3) && { position: probeOf('/position') }) },
  };
}

/** Likewise for an active that gives no position once it has stepped down. */
function withStoppingDemotion(_dice: Dice, drawn: Options): Options {
  return {
    ...drawn,
    service: { kind: 'warm', scripts: ['kill', 'rejoin', 'restart'], stopsToStepDown: true },
    config: { position: probeOf('/position') },
  };
}

/** The episodes that only some worlds can play, and that are played more often there. */
function rareEpisodes({ nodes, isDatabase, isSynchronous, setup: { service, config } }: World): Play[] {
  return [
    ...(isSynchronous ? SYNCHRONOUS_EPISODES : []),
    ...(isDatabase && nodes.length > 2 ? THREE_COPY_EPISODES : []),
    ...(nodes.length > 2 && service.kind === 'warm' ? THREE_COPY_EPISODES : []),
    ...(service.stopsToStepDown && config.position ? [laggingTarget] : []),
  ];
}

export async function playEpisodes(world: World, dice: Dice, recovery: Recovery): Promise<void> {
  for (let left = dice.pick([1, 2, 2]); left > 0; left--) {
    await recovery.converge();
    await world.ask({ verb: 'resume' });
    await world.until(() => world.checker.isProtecting);
    await world.run(dice.between(0, 2 * SECOND));
    const rare = rareEpisodes(world);
    await dice.pick(rare.length > 0 && dice.chance(0.35) ? rare : EPISODES)(new Episode(world), dice);
  }
}

class Episode {
  readonly world: World;
  readonly active: SimNode;
  readonly standbys: SimNode[];
  readonly #downMs: number;

  constructor(world: World) {
    this.world = world;
    this.active = world.node(world.active as string);
    this.standbys = world.nodes.filter((node) => node !== this.active);
    this.#downMs = world.checker.downMs;
  }

  /** What the service itself adds to any move. */
  get ownMs(): number {
    const { promoteMs, stepDownMs = 0 } = this.world.setup.service;
    const interfaceMs = this.world.hasInterface ? INTERFACE_MOVE : 0;
    return (this.active.service.cold ? 2.5 : 1.5) * promoteMs + stepDownMs + interfaceMs;
  }

  /** A `tcp` probe passes a sick service, and a hung one unless some other probe hangs. */
  get ailments() {
    const isVisible = !this.world.setup.config.health?.tcp;
    return isVisible ? [faults.sicken, faults.hang] : [faults.hang];
  }

  expectDown(mostMs: number, what: string): void {
    const downMs = this.world.checker.downMs - this.#downMs;
    if (downMs > mostMs)
      this.world.checker.fail(
        'downtime',
        `${what} cost ${Math.round(downMs)} ms, and may cost ${Math.round(mostMs)}`,
      );
  }

  async expectTakeover(withinMs: number, what: string): Promise<void> {
    const { world, active } = this;
    const isReplaced = () =>
      world.active !== undefined && (world.active !== active.name || active.copy.term !== term);
    const { term } = active.copy;
    if (!(await world.runAtMost(withinMs + this.ownMs, isReplaced)))
      world.checker.fail('downtime', `${what} was not made good in time; "${world.record.reason}"`);
    await world.run(5 * SECOND);
  }

  expectSameActive(what: string): void {
    if (this.world.active !== this.active.name)
      this.world.checker.fail('harm', `${what} moved ${this.active.name}`);
  }
}

type Play = (episode: Episode, dice: Dice) => Promise<void>;

async function laggingTarget(episode: Episode): Promise<void> {
  const { world, standbys } = episode;
  if (!world.probes.position) return;
  for (const { name } of standbys) world.inject(faults.lag(name));
  await world.run(4 * SECOND);
  await world.ask({ verb: 'switchover' });
  await world.run(10 * SECOND);
}

const EPISODES: Play[] = [
  async function blip(episode, dice) {
    const { world, active } = episode;
    const forMs = dice.spread(SECOND, 8 * SECOND);
    const freeze = (name: string) => faults.freezeHost(name, forMs);
    const fault = dice.pick([...episode.ailments, faults.partition, freeze]);
    world.inject(fault(active.name), forMs);
    await world.run(forMs + episode.ownMs + 15 * SECOND);
    const mayMove = !active.service.cold && (fault === faults.sicken || fault === faults.hang);
    episode.expectDown(forMs + SECOND + (active.service.cold ? 0 : GENTLE_MOVE + episode.ownMs), 'a blip');
    if (!mayMove && active.service.cold) episode.expectSameActive('a blip');
  },

  async function blipWithoutSsm(episode, dice) {
    const { world, active } = episode;
    const outage = dice.pick([
      [faults.weather({ service: 'ssm', dropped: 1 })],
      [faults.weather({ service: 'ssm', refused: 1 })],
      world.nodes.map(({ name }) => faults.loseAgent(name)),
    ]);
    for (const fault of outage) world.inject(fault);
    const forMs = dice.spread(1.5 * SECOND, 25 * SECOND);
    world.inject(dice.pick(episode.ailments)(active.name), forMs);
    await world.run(forMs + 50 * SECOND);
    episode.expectDown(forMs + SECOND, 'a failure that ended while no node could be promoted');
  },

  async function sharedTrouble(episode, dice) {
    const { world, active } = episode;
    // A cold standby runs nothing that could share a service's trouble.
    const fault = dice.pick([
      faults.partition,
      faults.hide,
      ...(active.service.cold ? [] : episode.ailments),
    ]);
    const forMs = dice.between(8 * SECOND, 20 * SECOND);
    world.inject(faults.sharedTrouble(fault, dice.between(0, 400)), forMs);
    await world.run(forMs + 10 * SECOND);
    episode.expectSameActive('trouble that every node shared');
    episode.expectDown(forMs + 2 * SECOND, 'trouble that every node shared');
  },

  async function lastingFault(episode, dice) {
    const { world, active } = episode;
    const kinds = [faults.crash, faults.loseHost, faults.stopByHand, ...episode.ailments];
    const fault = dice.pick(kinds);
    world.inject(fault(active.name));
    const isQuick = fault === faults.crash && active.service.has('kill');
    const shutdownMs = fault === faults.stopByHand ? 30 * SECOND : 0;
    await episode.expectTakeover(isQuick ? GENTLE_MOVE : HARD_MOVE + shutdownMs, 'a lasting fault');
    await world.run(10 * SECOND);
  },

  async function slowStandbys(episode, dice) {
    const { world, active, standbys } = episode;
    const usualMs = dice.between(1200, 4000);
    const [answerMs, withinMs] = dice.pick([
      [() => usualMs, STOP_DUE],
      // It pauses for most of every three seconds, so the wait may be counted afresh once.
      [() => Math.max(2, 2200 - (world.time.now() % 3000)), STOP_DUE + 5 * SECOND],
    ] as const);
    for (const { name } of standbys) world.inject(faults.answerSlowly(name, answerMs));
    await world.run(8 * SECOND);
    world.inject(faults.loseHost(active.name));
    const isFenced = () =>
      active.instance.state !== 'running' ||
      world.record.breadcrumb.fences[active.name]?.proof === 'shut-out';
    if (!(await world.runAtMost(withinMs, isFenced)))
      world.checker.fail('downtime', `slow standbys held up the fence; "${world.record.reason}"`);
    await episode.expectTakeover(HARD_MOVE, 'a lost host beside slow standbys');
  },

  async function restartsTwice(episode) {
    const { world, active, standbys } = episode;
    if (active.service.cold) return;
    for (const { name } of standbys) world.inject(faults.lag(name));
    for (let times = 0; times < 2; times++) {
      await world.run(12 * SECOND);
      world.inject(faults.restart(active.name, 100));
    }
    await world.run(12 * SECOND);
  },

  async function diesUnseen(episode) {
    const { world, active } = episode;
    for (const { name } of world.nodes) world.inject(faults.partition(name), 12 * SECOND);
    await world.run(11 * SECOND);
    world.inject(faults.crash(active.name));
    await world.run(15 * SECOND);
  },

  laggingTarget,

  async function freeze(episode) {
    episode.world.inject(faults.hang(episode.active.name));
    await episode.expectTakeover(HARD_MOVE, 'a frozen process');
  },

  async function relapses(episode, dice) {
    const { world, active } = episode;
    if (world.setup.config.health?.tcp) return;
    const sickMs = active.service.cold ? dice.between(5, 8) * SECOND : dice.between(700, 900);
    // A replica that calls itself ready only beside a well active is never shown to be caught up with this one.
    if (world.setup.service.readyNeedsActive && world.setup.config.ready) return;
    world.inject(faults.flap(active.name, sickMs, sickMs / 8));
    await episode.expectTakeover(RELAPSING_MOVE + GENTLE_MOVE, 'an active that is mostly sick');
  },

  async function quickRestart(episode, dice) {
    const { world, active, standbys } = episode;
    if (active.service.cold) return;
    const isPaused = dice.chance(0.3);
    if (isPaused) await world.ask({ verb: 'pause' });
    const isBehind = dice.chance(0.4);
    if (isBehind) for (const { name } of standbys) world.inject(faults.lag(name));
    await world.run(5 * SECOND);
    world.inject(faults.restart(active.name, dice.spread(20, SECOND)));
    await world.run(isPaused ? 10 * SECOND : 0);
    if (isPaused) await world.ask({ verb: 'resume' });
    if (isBehind) await world.run(20 * SECOND);
    else await episode.expectTakeover(HARD_MOVE, 'a quick restart');
    const {
      probes,
      setup: { service },
    } = world;
    const isKept = probes.position ? !service.restartsEmpty : isBehind || !probes.ready;
    if (isPaused && isKept && !service.portMs) episode.expectSameActive('a restart in a pause');
  },

  async function oneStandbyBehind(episode, dice) {
    const { world, active, standbys } = episode;
    world.inject(faults.lag(standbys[0].name));
    await world.run(dice.pick([SECOND, 15 * SECOND]));
    if (dice.chance(0.3) && standbys.length > 1) {
      world.inject(faults.hide(standbys[1].name), 25 * SECOND);
      await world.run(5 * SECOND);
    }
    world.inject(dice.pick([faults.crash, faults.loseHost, faults.terminate])(active.name), 20 * SECOND);
    await world.run(30 * SECOND);
  },

  async function delayedFence(episode, dice) {
    const { world, active, standbys } = episode;
    const forMs = dice.pick([8, 18, 50]) * SECOND;
    const isHidden = dice.chance(0.5);
    world.inject((isHidden ? faults.partition : faults.sicken)(active.name));
    world.inject(faults.weather({ service: isHidden ? 'ec2' : 'ssm', refused: 1 }), forMs);
    for (const { name } of standbys) world.inject(faults.lag(name));
    await world.run(forMs + 30 * SECOND);
  },

  async function switchover(episode) {
    const answer = await episode.world.ask({ verb: 'switchover' });
    // A move that cannot be shown to lose nothing is called off.
    const { service, config } = episode.world.setup;
    const mayLag = config.position ? !service.flushes : config.ready && service.readyNeedsActive;
    if (answer.outcome !== 'done' && !mayLag)
      episode.world.checker.fail('downtime', `a switchover: ${answer.reason}`);
    await episode.world.run(5 * SECOND);
    episode.expectDown(GENTLE_MOVE + 2 * episode.ownMs + (mayLag ? 12 * SECOND : 0), 'a switchover');
  },

  async function badStandby(episode, dice) {
    const { world, active, standbys } = episode;
    const how = dice.pick(['fails', 'does-nothing'] as const);
    const { service, config } = world.setup;
    // A service which stopped to step down must be started again, and only a position can show that it has its data.
    const mayStayDown = world.setup.restartMs === undefined && !active.service.has('restart');
    const isInDoubt = service.stopsToStepDown && (mayStayDown || service.restartsEmpty || !config.position);
    if (service.stepDownMs || config.health?.tcp || isInDoubt) return;
    for (const { name } of standbys) world.inject(faults.badPromotion(name, how));
    world.inject(faults.sicken(active.name), active.service.cold ? 12 * SECOND : 2 * SECOND);
    await world.run(13 * SECOND);
    const tries = standbys.length * (START_MS + episode.ownMs + HARD_MOVE);
    if (!(await world.runAtMost(2 * tries, () => world.active !== undefined)))
      world.checker.fail('downtime', `the old active was not taken back; "${world.record.reason}"`);
  },

  async function slowStart(episode) {
    const { world, active } = episode;
    if (!active.service.cold) return;
    const { service } = world.setup;
    const { promoteMs } = service;
    service.portMs = 75 * SECOND;
    world.inject(faults.crash(active.name));
    await episode.expectTakeover(4 * START_MS + promoteMs, 'a service that is slow to start');
    delete service.portMs;
  },

  async function blankReplacement(episode) {
    const { world, active } = episode;
    await world.ask({ verb: 'pause' });
    world.inject(faults.terminate(active.name));
    await world.run(10 * SECOND);
    await world.ask({ verb: 'forget', node: active.name });
    world.nodes = world.nodes.map((node) => (node === active ? world.launch(node.name) : node));
    await world.deploy({});
    await world.run(5 * SECOND);
    await world.ask({ verb: 'resume' });
    await world.run(20 * SECOND);
  },

  async function secondActive(episode) {
    const { world, active, standbys } = episode;
    // With no address, clients write to whichever node acts.
    if (active.service.cold && !world.hasRows) return;
    world.checker.commits.excuse();
    standbys[0].activeByHand = true;
    standbys[0].service.runAsActive('by hand');
    await world.until(() => !standbys[0].acts);
    await world.run(10 * SECOND);
  },

  async function hastyConfirmation(episode) {
    const { world, active } = episode;
    if (world.setup.config.health?.tcp || active.service.has('kill')) return;
    world.inject(faults.badDemotion(active.name, 'fails'));
    world.inject(faults.weather({ action: 'StopInstances', denied: 1 }));
    world.inject(faults.sicken(active.name));
    await world.run(14 * SECOND);
    await world.ask({ verb: 'confirm-fenced', node: active.name });
    await world.run(5 * SECOND);
  },

  async function strayAddress(episode) {
    const { world } = episode;
    if (world.addresses.length === 0) return;
    world.placeAddress(world.addresses[0], world.launch('a'));
    world.checker.excuse();
    const { outcome } = await world.ask({ verb: 'switchover' });
    if (outcome !== 'refused')
      world.checker.fail('harm', `a switchover that no client could follow was ${outcome}`);
  },

  async function watchersLost(episode) {
    const { world, active } = episode;
    world.inject(faults.crash(active.name));
    await world.until(() => world.record.breadcrumb.takeover !== undefined);
    for (const { name } of world.watchers) world.inject(faults.killWatcher(name), 30 * SECOND);
    await episode.expectTakeover(30 * SECOND + HARD_MOVE, 'a takeover whose watchers died');
  },

  async function rejoinWithNoActive(episode) {
    const { world, active, standbys } = episode;
    await world.ask({ verb: 'fence', node: standbys[0].name });
    for (const { name } of [active, ...standbys.slice(1)]) world.inject(faults.loseHost(name));
    await world.run(5 * SECOND);
    await world.ask({ verb: 'forget', node: active.name });
    active.offTheRecord = true;
    await world.finish(world.operator.request({ verb: 'rejoin', node: standbys[0].name }));
    await world.run(10 * SECOND);
  },

  async function deadStandby(episode) {
    const { world, standbys } = episode;
    if (!standbys[0].service.has('restart')) return;
    world.inject(faults.crash(standbys[0].name));
    if (!(await world.runAtMost(30 * SECOND, () => standbys[0].well)))
      world.checker.fail('downtime', `the dead standby ${standbys[0].name} was not restarted`);
  },
];

const SYNCHRONOUS_EPISODES: Play[] = [
  async function lostStandby({ world, active, standbys }, dice) {
    const { cutFromPeers, crash, hang, loseHost, partition, stopByHand } = faults;
    if (dice.chance(0.3)) await world.ask({ verb: 'pause' });
    const awaited = standbys.find(({ name }) => name === (active.copy as Replica).waitsFor[0]) ?? standbys[0];
    world.inject(dice.pick([cutFromPeers, crash, hang, loseHost, partition, stopByHand])(awaited.name));
    await world.run(STANDBY_GIVEN_UP);
    if (world.checker.commits.acknowledgedAt < world.time.now() - 2 * SECOND)
      world.checker.fail('downtime', `writes did not resume without ${awaited.name}`);
    await world.run(dice.spread(SECOND, 30 * SECOND));
  },

  async function lostPrimary(episode, dice) {
    const { world, active } = episode;
    world.inject(faults.weather({ service: 'ec2', action: 'StopInstances', refused: 1 }));
    world.inject(dice.pick([faults.loseHost, faults.partition])(active.name));
    await episode.expectTakeover(GENTLE_MOVE, 'a lost primary');
  },

  async function standbyAndThenPrimary({ world, active, standbys }, dice) {
    const strike = ({ name }: SimNode, forMs: number) =>
      world.inject(
        dice.pick([faults.cutFromPeers, faults.loseHost, faults.partition, faults.crash])(name),
        forMs,
      );
    for (const standby of standbys) strike(standby, dice.spread(3 * SECOND, 20 * SECOND));
    await world.run(dice.spread(2 * SECOND, 25 * SECOND));
    strike(active, 30 * SECOND);
    await world.run(30 * SECOND);
  },
];

/** These need three copies of the data. */
const THREE_COPY_EPISODES: Play[] = [
  async function restartsBesideSurvivor(episode) {
    const { world, active, standbys } = episode;
    await world.ask({ verb: 'drain', node: standbys[1].name });
    await world.run(30 * SECOND);
    world.inject(faults.restart(standbys[0].name, 4 * SECOND));
    world.inject(faults.restart(active.name, 3 * SECOND));
    await world.run(15 * SECOND);
  },

  async function returnsTooLate(episode) {
    const { world, active, standbys } = episode;
    await world.run(30 * SECOND);
    world.inject(faults.restart(standbys[0].name, 8 * SECOND));
    world.inject(faults.hide(standbys[1].name), 20 * SECOND);
    await world.run(6 * SECOND);
    world.inject(faults.crash(active.name));
    await world.run(20 * SECOND);
  },

  async function lateFollower(episode) {
    const { world, active, standbys } = episode;
    if (!active.service.has('follow')) return;
    const [heir, straggler] = standbys;
    const mend = world.inject(faults.badFollow(straggler.name));
    world.inject(faults.crash(active.name));
    await world.run(40 * SECOND);
    mend();
    if (await world.runAtMost(MINUTE, () => straggler.copy.upstream === heir))
      world.inject(faults.crash(heir.name));
    await world.run(10 * SECOND);
  },

  async function followsDyingActive(episode) {
    const { world, active, standbys } = episode;
    if (!active.service.has('follow')) return;
    const [straggler, heir] = standbys;
    const mend = world.inject(faults.badFollow(straggler.name));
    world.inject(faults.lag(straggler.name));
    await world.ask({ verb: 'switchover', to: heir.name });
    await world.ask({ verb: 'drain', node: active.name });
    await world.run(50 * SECOND);
    mend();
    const isFollowing = () => world.record.breadcrumb.data?.copies[straggler.name]?.is === 'following';
    if (!heir.acts || !(await world.runAtMost(MINUTE, isFollowing))) return;
    world.inject(faults.crash(heir.name));
    await world.run(15 * SECOND);
  },
];
