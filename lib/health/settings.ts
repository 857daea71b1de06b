import { SECOND } from '../base/time.ts';

/** What judging a node's health needs of its group's settings. Durations are in milliseconds. */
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
  };
}

export function isCold({ traits }: Pick<HealthSettings, 'traits'>): boolean {
  return traits.standby === 'cold';
}

/** How often a standby is probed, and anything but its health is asked of the active. */
export function leisurelyMs({ probeEvery }: HealthSettings): number {
  return Math.max(SECOND, probeEvery);
}

/** The time in which an active that answers is found to have failed, and is demoted. */
export function promptFenceMs({ failAfter }: HealthSettings): number {
  return failAfter.unhealthy + 2 * SECOND;
}
