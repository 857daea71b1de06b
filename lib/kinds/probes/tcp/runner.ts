import type { Reading } from '../../../health/reading.ts';
import { attempt } from '../common/attempt.ts';
import type { Limits } from '../common/connection.ts';
import type { ProbeRunner } from '../common/kind.ts';
import type { TcpProbe } from './definition.ts';

export const tcpRunner: ProbeRunner<TcpProbe> = {
  probe: (ip, { port }, limits) => connect(ip, port, limits),
  position: undefined,
};

export function connect(ip: string, port: number, limits: Limits): Promise<Reading> {
  return attempt<Reading>(ip, { port }, limits, (connection) => {
    connection.conclude({ kind: 'yes' });
    connection.socket.end();
  });
}
