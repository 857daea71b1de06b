import { positionProbeSchema, probeSchema } from '../../lib/kinds/probes/index.ts';
import { networkProber } from '../../lib/kinds/probes/runners.ts';
import { IP, PATIENT } from '../unit/hadoop/support.ts';

/** A password whose parameter's name is its value, after a slash. */
export const password = (value) => ({ parameter: `/${value}` });

/** A new watcher's probes, each parsed as a user's would be. `values` has the parameters that `password` cannot name. */
export function newProber(values = {}) {
  const read = async (name) => {
    if (name === '/missing') throw new Error('it does not exist');
    return values[name] ?? name.slice(1);
  };
  const prober = networkProber({ read });
  const reading = (probe, limits = PATIENT) => prober.probe(IP, probeSchema.parse(probe), limits);
  return {
    reading,
    /** The reading's kind, or an error's cause. */
    outcome: (probe, limits) => reading(probe, limits).then(({ kind, cause }) => cause ?? kind),
    position: (probe) => prober.position(IP, positionProbeSchema.parse(probe), PATIENT),
  };
}
