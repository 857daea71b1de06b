import { SECOND } from '../base/time.ts';

/** The settings of a group that are needed to judge a node's health. Durations are in milliseconds. */
export interface HealthSettings {
  probeEvery: number;
  failAfter: Record<'unhealthy' | 'silent' | 'hung', number>;
  waitBefore: Record<'coldMove' | 'stop', number>;
  timeouts: { demote: number };
  traits: {
    /** A cold service runs on the active only, so an open health port is what shows its role. */
    standby: 'warm' | 'cold';
    /** `own` if a node is ready or not whatever the active does. */
    readiness: 'replicated' | 'own';
    /**
     * `unmanaged` if the service's owner sets replication up. Otherwise Understudy does, through commands that are harmless to
     * repeat, and that refuse to overwrite a copy with writes of its own unless they are the `rejoin` command.
     */
    replication: 'unmanaged' | 'asynchronous' | 'synchronous';
  };
}

export function isCold({ traits }: Pick<HealthSettings, 'traits'>): boolean {
  return traits.standby === 'cold';
}

/** The interval of all routine probes except the active's health probe. */
export function leisurelyMs({ probeEvery }: HealthSettings): number {
  return Math.max(SECOND, probeEvery);
}

/** How long it takes to detect and demote a failed active that still answers. */
export function promptFenceMs({ failAfter }: HealthSettings): number {
  return failAfter.unhealthy + 2 * SECOND;
}
