/** What the errors of MySQL and MariaDB say about a node. Messages may be translated, so only codes are read. */
import { quoted } from '../../../base/words.ts';
import { type ErrorReading, probeError } from '../../../health/reading.ts';
import type { MysqlCause } from './definition.ts';
import type { Failure } from './packets.ts';

export const SHUTTING_DOWN = 1053;
export const ACCESS_DENIED = 1045;
/** A bad handshake, and a login without TLS where it is required. These count toward max_connect_errors. */
export const BROKEN_HANDSHAKE = [1043, 3159];

const CAUSES: Record<number, MysqlCause> = {
  // Out of memory (three ways), of connections and of threads.
  1037: 'overload',
  1038: 'overload',
  1041: 'overload',
  1040: 'overload',
  1135: 'overload',
  // Galera's node is not part of a working cluster.
  1047: 'service',
  [SHUTTING_DOWN]: 'service',
  1129: 'mysql-blocked',
  // The user's password has expired, or it has used up its queries for the hour.
  1820: 'mysql-login',
  1226: 'mysql-login',
};

export function errorFrom({ code, message }: Failure, otherwise: MysqlCause): ErrorReading {
  return probeError<MysqlCause>(CAUSES[code] ?? otherwise, quoted(`MySQL says ${code}: ${message}`));
}
