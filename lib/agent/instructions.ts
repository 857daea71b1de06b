/** What a group's state says to the agent on one instance. */
import { z } from 'zod';
import type { Revocation } from '../failover/state/lease.ts';

/**
 * Reads only the fields that the agent needs, and leniently. An agent stays on its node through later releases, and if
 * it could not read the state it would lose its lease and stand a healthy active down.
 */
const storedState = z.object({
  leased: z.boolean().optional(),
  wishes: z.object({ released: z.boolean().optional() }).prefault({}),
  breadcrumb: z
    .object({
      active: z.object({ instanceId: z.string(), epoch: z.number() }).optional(),
      fences: z.record(
        z.string(),
        z.object({
          instanceId: z.string(),
          proof: z.string().optional(),
          demotion: z.string().optional(),
          revocation: z.object({ id: z.string(), epoch: z.number() }).optional(),
          liftedAt: z.number().optional(),
        }),
      ),
    })
    .prefault({ fences: {} }),
});

export interface Instructions {
  isInForce: boolean;
  /** The epoch in which the instance is to hold the lease. */
  activeIn?: number;
  revocation?: Revocation;
  /** Whether the controller is still waiting for proof. */
  isAwaited: boolean;
}

/** Takes the body of the state item, or nothing if there is none yet. */
export function instructionsFor(body: unknown, instanceId: string): Instructions {
  const { leased, wishes, breadcrumb } = storedState.parse(body ?? {});
  const { active, fences } = breadcrumb;
  const fence = Object.values(fences).find((one) => one.instanceId === instanceId);
  const isInForce = leased === true && !wishes.released;
  const revocation = fence?.demotion === 'done' ? undefined : fence?.revocation;
  const isUnproven = fence?.proof !== 'inactive';
  const isActive = isInForce && active?.instanceId === instanceId && isUnproven && !revocation;
  return {
    isInForce,
    activeIn: isActive ? active.epoch : undefined,
    revocation,
    isAwaited: isInForce && isUnproven && fence?.liftedAt === undefined,
  };
}
