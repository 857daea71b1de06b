import type { Reading } from '../../../health/reading.ts';
import { attempt } from '../common/attempt.ts';
import type { ProbeRunner } from '../common/kind.ts';
import type { TcpProbe } from './definition.ts';

export const tcpRunner: ProbeRunner<TcpProbe> = {
  probe: (ip, { port }, limits) =>
    attempt<Reading>(ip, { port }, limits, (connection) => {
      connection.conclude({ kind: 'yes' });
      connection.socket.end();
    }),
  position: undefined,
};
