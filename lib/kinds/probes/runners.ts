/** Hands each probe to the runner for its kind. */
import { type PositionReading, probeError, type Reading } from '../../health/reading.ts';
import type { Role } from '../../health/report.ts';
import { chosen } from '../common/choice.ts';
import { checkRunner } from './check/runner.ts';
import type { Limits } from './common/connection.ts';
import type { ProbeRunner, TransitionOutcome } from './common/kind.ts';
import { hangUp } from './common/open-sockets.ts';
import { hadoopRunner } from './hadoop/ha-service.ts';
import { jmxRunner } from './hadoop/jmx.ts';
import { httpRunner, httpsRunner } from './http/runner.ts';
import type { ProbeConfigs, ProbeSpec } from './index.ts';
import { postgresRunner } from './postgres/runner.ts';
import { tcpRunner } from './tcp/runner.ts';

const RUNNERS: { [Key in keyof ProbeConfigs]: ProbeRunner<ProbeConfigs[Key]> } = {
  tcp: tcpRunner,
  http: httpRunner,
  https: httpsRunner,
  postgres: postgresRunner,
  hadoop: hadoopRunner,
  jmx: jmxRunner,
  check: checkRunner(),
};

/** None of these rejects. `answerMs` counts from the start of the probe. */
export interface Prober {
  probe(ip: string, probe: ProbeSpec, limits: Limits): Promise<Reading>;
  /** For a probe whose answer is a whole number. */
  position(ip: string, probe: ProbeSpec, limits: Limits): Promise<PositionReading>;
  /** Closes every connection to a node. Lambda freezes a function that has returned, with whatever it left open. */
  hangUp(): Promise<void>;
}

/** Speaks to a service in the protocol of its role probe. Neither of these rejects. */
export interface Daemons {
  transition(
    ip: string,
    probe: ProbeSpec,
    role: Role,
    limits: Limits,
    maySend: () => boolean,
  ): Promise<TransitionOutcome>;
  seatOf(ip: string, probe: ProbeSpec, limits: Limits): Promise<string | undefined>;
}

export function networkProber(): Prober {
  return {
    probe(ip, probe, limits) {
      const { kind, config } = chosen(RUNNERS, probe);
      return kind.probe(ip, config, limits);
    },
    async position(ip, probe, limits) {
      const { key, kind, config } = chosen(RUNNERS, probe);
      return (
        kind.position?.(ip, config, limits) ?? probeError('position', `a ${key} probe gives no position`)
      );
    },
    hangUp,
  };
}

export const networkDaemons: Daemons = {
  async transition(ip, probe, ...order) {
    const { key, kind, config } = chosen(RUNNERS, probe);
    return (
      kind.transition?.(ip, config, ...order) ?? {
        outcome: 'forbidden',
        reason: `no role can be given over ${key}`,
      }
    );
  },
  async seatOf(ip, probe, limits) {
    const { kind, config } = chosen(RUNNERS, probe);
    return kind.seatOf?.(ip, config, limits);
  },
};
