/** Hands each probe to the runner for its kind. */
import { type Clock, systemClock } from '../../base/time.ts';
import { type Miss, type PositionReading, probeError, type Reading } from '../../health/reading.ts';
import type { Role } from '../../health/report.ts';
import { chosen } from '../common/choice.ts';
import { checkRunner } from './check/runner.ts';
import type { Limits } from './common/connection.ts';
import type { ProbeRunner, Reveal, TransitionOutcome } from './common/kind.ts';
import { Logins } from './common/logins.ts';
import { hangUp } from './common/open-sockets.ts';
import type { SecretSource } from './common/secrets.ts';
import { hadoopRunner } from './hadoop/ha-service.ts';
import { jmxRunner } from './hadoop/jmx.ts';
import { httpRunner, httpsRunner } from './http/runner.ts';
import { portsOf, type ProbeConfigs, type ProbeSpec, secretsOf } from './index.ts';
import { mysqlRunner } from './mysql/runner.ts';
import { postgresRunner } from './postgres/runner.ts';
import { redisRunner } from './redis/runner.ts';
import { connect, tcpRunner } from './tcp/runner.ts';

const RUNNERS: { [Key in keyof ProbeConfigs]: ProbeRunner<ProbeConfigs[Key]> } = {
  tcp: tcpRunner,
  http: httpRunner,
  https: httpsRunner,
  postgres: postgresRunner,
  mysql: mysqlRunner,
  redis: redisRunner,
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

const NO_SOURCE: SecretSource = { read: () => Promise.reject(new Error('only a watcher reads parameters')) };

export function networkProber(source = NO_SOURCE, clock: Clock = systemClock): Prober {
  const logins = new Logins(source, clock);

  function run<Answer extends Reading>(
    ip: string,
    probe: ProbeSpec,
    limits: Limits,
    ask: (reveal: Reveal) => Promise<Answer | Miss>,
  ): Promise<Answer | Miss> {
    const secrets = secretsOf(probe);
    if (secrets.length === 0) return ask(() => '');
    const { kind, config } = chosen(RUNNERS, probe);
    const [port = 0] = portsOf(probe);
    const knock = () => kind.knock?.(ip, config, limits) ?? connect(ip, port, limits);
    return logins.run({ ip, config, secrets, ask, knock });
  }

  return {
    probe(ip, probe, limits) {
      const { kind, config } = chosen(RUNNERS, probe);
      return run(ip, probe, limits, (reveal) => kind.probe(ip, config, limits, reveal));
    },
    async position(ip, probe, limits) {
      const { key, kind, config } = chosen(RUNNERS, probe);
      const { position } = kind;
      if (!position) return probeError('position', `a ${key} probe gives no position`);
      return run<PositionReading>(ip, probe, limits, (reveal) => position(ip, config, limits, reveal));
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
