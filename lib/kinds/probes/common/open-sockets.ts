/** Every socket that this process has open to a node, so that all can be closed before Lambda freezes it. */
import { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Miss } from '../../../health/reading.ts';

/** Destroys a socket, and tells whoever still waits on it why. */
type Cut = (miss: Miss) => void;

const open = new Map<Socket, Cut>();

export function socketToNode(cut: Cut): Socket {
  const socket = new Socket();
  open.set(socket, cut);
  return socket.on('close', () => open.delete(socket));
}

/** It looks again after each round, because a probe of two requests may be just between them. */
export async function hangUp(): Promise<void> {
  while (open.size > 0) {
    const cuts = [...open.values()];
    open.clear();
    for (const cut of cuts) cut({ kind: 'error', detail: 'the watcher hung up during the probe' });
    await nextTurn();
  }
}
