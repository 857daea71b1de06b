import type { Instance } from './hosts/instance.ts';
import type { Path } from './relay.ts';

/** From a client to whichever instance `holder` names. A move resets the connection. */
export function pathToHolder(holder: () => Instance | undefined, port: number): Path {
  const first = holder();
  const boots = first?.boots;
  return {
    port,
    carries: () => holder()?.reachable ?? false,
    isForgotten: () => holder() !== first || first?.boots !== boots,
  };
}

export function pathBetween(from: Instance, to: Instance, port: number): Path {
  const boots = from.boots + to.boots;
  return {
    port,
    carries: () => from.reachable && to.reachable,
    isForgotten: () => from.boots + to.boots !== boots,
  };
}
