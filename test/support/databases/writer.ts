/** A client in this process. On network hosts, use client.ts, which runs it inside one. */
import { setTimeout as delay } from 'node:timers/promises';
import { SECOND } from '../../../lib/base/time.ts';
import type { Receipt } from './audit.ts';
import { Connection, EVERY_MS } from './connection.ts';
import { type Database, DRIVERS, type Endpoint } from './drivers.ts';
import { primaryFinder, type Target } from './primary.ts';

const READ_PATIENCE_MS = 30 * SECOND;
/** From the clock, so that a later client never repeats a number. */
let lastNumber = Date.now() * 1000;

/** Writes one number after another, and never the same one twice. Resolves once the signal has ended it. */
export async function keepWriting(
  target: Target,
  acknowledged: (receipt: Receipt) => void,
  signal: AbortSignal,
): Promise<void> {
  const findPrimary = primaryFinder(target, signal);
  while (!signal.aborted) {
    const primary = await findPrimary().catch(() => undefined);
    try {
      while (primary?.isCurrent() && !signal.aborted) {
        const [number, sentAt] = [++lastNumber, Date.now()];
        const node = await primary.connection.use((session) =>
          session.write(number).then(() => session.server),
        );
        acknowledged({ number, sentAt, at: Date.now(), node });
        await delay(Math.max(0, sentAt + EVERY_MS - Date.now()));
      }
    } catch {
      // Whether this write landed is unknown, so nothing was promised.
      await delay(EVERY_MS);
    }
    primary?.connection.close();
  }
}

/** The numbers that one server holds, whatever its role, in ascending order. */
export async function readNumbers(database: Database, endpoint: Endpoint): Promise<number[]> {
  const connection = new Connection(DRIVERS[database], endpoint);
  const numbers = await connection.use((session) => session.readAll(), READ_PATIENCE_MS);
  connection.close();
  return numbers.sort((one, other) => one - other);
}
