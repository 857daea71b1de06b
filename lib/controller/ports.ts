import type { InstanceFacts, InstanceState, Notice, Placement } from '../core/cloud.ts';
import type { GuardReply, NodeCommand } from '../core/command.ts';
import type { Host } from '../core/deployment.ts';
import type { ProbeLimits } from '../health/detector.ts';
import type { DaemonTarget, JmxProbe } from '../core/presets.ts';
import type { Mishap } from '../core/readiness/inspection.ts';
import type { Network } from '../core/readiness/network.ts';
import type { Finding } from '../core/findings.ts';
import type { Bulletin, Tally } from '../core/followers.ts';
import type { Miss, PositionReading, Reading } from '../health/reading.ts';
import type { Role } from '../health/report.ts';
import type { AddressSpec, ProbeSpec } from '../core/spec.ts';
import type { Alarm, GroupEvent } from '../core/state.ts';
import type { Clock, Random } from '../core/time.ts';
import type { Store } from '../election/store.ts';

/** Every call on a cloud port has a deadline and throws CloudError. No change is ever retried unseen. */
export interface Ports {
  clock: Clock;
  random: Random;
  store: Store;
  prober: Prober;
  daemons: Daemons;
  commands: Commands;
  followers: Followers;
  instances: Instances;
  addresses: Addresses;
  preflight: Preflight;
  telemetry: Telemetry;
}

export interface Prober {
  /** Never rejects. `answerMs` counts from the start of the probe. */
  probe(ip: string, probe: ProbeSpec, limits: ProbeLimits): Promise<Reading>;
  /** Likewise, for a probe whose answer is a whole number. */
  position(ip: string, probe: ProbeSpec, limits: ProbeLimits): Promise<PositionReading>;
  /** Closes every connection to a node. Lambda freezes a function that has returned, with whatever it left open. */
  hangUp(): Promise<void>;
}

/** Speaks to a service in its own protocol. Never rejects. */
export interface Daemons {
  /** Sends once, and only if `maySend` still holds when the connection has been made. */
  transition(
    ip: string,
    target: DaemonTarget,
    role: Role,
    limits: ProbeLimits,
    maySend: () => boolean,
  ): Promise<TransitionOutcome>;
  /** The name under which the running process would hold the role in the service's own election. */
  seatOf(ip: string, probe: JmxProbe, limits: ProbeLimits): Promise<string | undefined>;
}

export type TransitionOutcome =
  /** The server has finished it, or already had that role. */
  | { outcome: 'done' }
  /** The server said no. The call is over, though a ResourceManager may have got part of the way. */
  | { outcome: 'rejected'; exception: string; reason: string }
  /** No connection was made, so the call can never arrive. */
  | { outcome: 'not-sent'; miss: Miss }
  | { outcome: 'withheld' }
  /** It was sent and no reply was read. It may have run, may be running, or may yet run. */
  | { outcome: 'unknown'; miss: Miss };

export interface Commands {
  /**
   * Sends once, and waits up to `waitMs` for the guard's reply; the guard refuses to begin after that.
   * Stops waiting, with an `unknown` outcome, when `abandoned` returns true.
   */
  run(command: NodeCommand, waitMs: number, abandoned: () => boolean): Promise<GuardReply>;
  /** A command for this instance may be about to follow, so a connection is worth opening. Sends it nothing. */
  prepare(instanceId: string): void;
}

export interface Followers {
  /** Waits for no worker. Returns the id by which to ask for the tally. */
  tell(bulletin: Bulletin): Promise<string>;
  tally(id: string): Promise<Tally>;
}

export interface Instances {
  describe(instanceId: string): Promise<InstanceFacts>;
  setGroups(interfaceId: string, groupIds: string[]): Promise<void>;
  /** A forced stop that skips the OS shutdown. Returns the state in EC2's reply to this very call. */
  stop(instanceId: string): Promise<InstanceState>;
  start(instanceId: string): Promise<void>;
  interruption(spotRequestId: string): Promise<Notice | undefined>;
  /** The earliest scheduled event that is still to come or under way. */
  maintenance(instanceId: string): Promise<Notice | undefined>;
}

export interface Addresses {
  locate(address: AddressSpec, hosts: Record<string, Host>): Promise<Placement>;
  /** Where AWS can, takes the address only from where it was `seen`, so that a late call cannot steal it back. */
  move(address: AddressSpec, seen: Placement, to: Host): Promise<void>;
  /** Changes nothing. Throws only where AWS gave no verdict. */
  preflight(address: AddressSpec, hosts: Record<string, Host>): Promise<Finding[]>;
}

/** What only readiness checks ask. A `try` is a dry run: it resolves if the change is permitted, and never makes it. */
export interface Preflight {
  tryStop(instanceIds: string[]): Promise<void>;
  tryStart(instanceIds: string[]): Promise<void>;
  tryIsolate(interfaceId: string, quarantineGroupId: string): Promise<void>;
  isStopProtected(instanceId: string): Promise<boolean>;
  network(quarantineGroupId: string): Promise<Network>;
  /** What an error of any port says of the watcher. Undefined if it is about the call's subject instead. */
  blame(error: unknown): Mishap['kind'] | undefined;
}

export interface Telemetry {
  /** An entry of a group's history, once it is stored. */
  event(group: string, event: GroupEvent): void;
  /** The watcher's own trouble. */
  trouble(what: string, error: unknown): void;
  /** Called every few seconds while the watcher's session is being renewed. */
  pulse(pulse: Pulse): void;
}

export interface Pulse {
  /** Groups in which this watcher cannot tell how some node is. */
  abstaining: string[];
  /** Groups in which its latest readiness check found that failover would not work. */
  notReady?: string[];
  /** The groups whose lock it holds. */
  groups: {
    name: string;
    active?: string;
    since?: number;
    reason: string;
    alarms: Alarm[];
    /** Its mode, or a release, rules out an automatic failover. */
    isRestrained?: boolean;
  }[];
}
