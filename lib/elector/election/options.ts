import { hostname } from 'node:os';
import { z } from 'zod';
import { name } from '../../base/fields.ts';
import { HOUR, SECOND } from '../../base/time.ts';
import { checked, type GroupOptions } from './connect.ts';
import type { Leader } from './lock.ts';

export interface Leadership {
  /** Higher than any earlier leader's. Hand it to whatever can refuse a stale writer. */
  readonly epoch: number;
  /** Fires before anyone else can win, unless the process is frozen or its event loop is blocked. */
  readonly signal: AbortSignal;
  /** Reads the clock, so it is right even straight after a freeze, when the signal has yet to fire. */
  isHeld(): boolean;
  /** How long nobody else can win, even if no renewal lands. Zero once it is over. */
  remainingMs(): number;
}

export type Role = 'withdrawn' | 'neutral' | 'standby' | 'active';

export interface Callbacks {
  /** May return at once, or work until the signal fires. If it throws, the role is given up. */
  onActive?: (leadership: Leadership) => unknown;
  /** After a term, a clean handover waits for this, and for onActive to return. */
  onStandby?: () => unknown;
  /** The table is out of reach or the lease was lost, so who leads is unknown. */
  onNeutral?: (cause: Error) => unknown;
  /** Makes a leader that did not resign cleanly harmless. If it throws, this node is not promoted. */
  onFence?: (old: Leader, signal: AbortSignal) => unknown;
  /** The elector has withdrawn. Without this callback the error is an unhandled rejection. */
  onFatal?: (error: Error) => unknown;
}

export interface ElectorOptions extends GroupOptions, Callbacks {
  /** Its name in status and history. By default, the host's name and the process id. */
  node?: string;
  /** Up to 256 characters for those who ask who leads, or must fence it: an address, say. */
  info?: string;
  /** The time allowed for fencing, and for stepping down. By default 30 s. */
  callbackTimeoutMs?: number;
  /** How long the table may be out of reach before that is fatal. By default, for ever. */
  giveUpAfterMs?: number;
}

export interface Settings extends Callbacks {
  id: string;
  self: Omit<Leader, 'epoch'>;
  callbackTimeoutMs: number;
  giveUpAfterMs: number;
}

export const milliseconds = z
  .number()
  .min(0)
  .max(24 * 24 * HOUR);

export function settingsOf(options: ElectorOptions, id: string): Settings {
  const { node = defaultNode(), info, callbackTimeoutMs = 30 * SECOND, giveUpAfterMs = Infinity } = options;
  return {
    ...options,
    id,
    self: {
      node: checked('node', name, node),
      ...(info === undefined ? {} : { info: checked('info', z.string().max(256), info) }),
    },
    callbackTimeoutMs: checked('callbackTimeoutMs', milliseconds, callbackTimeoutMs),
    giveUpAfterMs: checked('giveUpAfterMs', milliseconds.or(z.literal(Infinity)), giveUpAfterMs),
  };
}

export function defaultNode(): string {
  const [host = 'node'] = /[A-Za-z0-9][\w-]{0,23}/.exec(hostname()) ?? [];
  return `${host}-${process.pid}`;
}
