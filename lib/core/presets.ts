/** What a kind of service that Understudy knows supplies, so that its users need not. */
import { hadoopPresets, type HadoopServices } from './hadoop-spec.ts';

/** Where to speak Hadoop's HAServiceProtocol. */
export interface DaemonTarget {
  port: number;
  /** Whom to claim to be. Health checks and transitions need an administrator. */
  user: string;
}

export interface HadoopProbe extends DaemonTarget {
  check: 'health' | 'active' | 'ready';
}

/** Reads the same from the daemon's web port. */
export interface JmxProbe extends Pick<HadoopProbe, 'port' | 'check'> {
  daemon: 'namenode' | 'resourcemanager' | 'master';
  /** The certificate must bear the node's address or one of the names. */
  tls?: { ca?: string; names: string[] };
}

export interface PresetProbe {
  hadoop?: HadoopProbe;
  jmx?: JmxProbe;
}

/** How a service differs from one that simply obeys its guard. Decisions go by these, never by its kind. */
export interface Traits {
  /** Giving up on a promotion does not cancel it, and nothing makes the service refuse a late one. */
  epochless?: boolean;
  /** The watcher itself tells the service its role. */
  direct?: DaemonTarget;
  /** Whether a node is ready does not depend on the active. */
  ownReadiness?: boolean;
  /** The nodes choose the active among themselves. One gives up the role only by stopping. */
  electsItself?: boolean;
  /** Starting it is harmless, so a dead one is started again. */
  revives?: boolean;
}

export interface Presets {
  health: PresetProbe;
  role: PresetProbe;
  ready?: PresetProbe;
  fencing: { require: 'inactive' | 'address'; methods?: ('demote' | 'isolate' | 'stop')[] };
  hung: number;
  timeouts: { promote: number; demote: number };
  traits: Traits;
}

export function presetsOf(service: HadoopServices | undefined): Presets | undefined {
  return service && hadoopPresets(service);
}

export function traitsOf({ service }: { service?: HadoopServices }): Traits {
  return presetsOf(service)?.traits ?? {};
}
