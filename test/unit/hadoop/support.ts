import { createServer } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { listen } from '../../../lib/local/os/loopback.ts';

export const IP = '127.0.0.1';
export const PATIENT = { connectMs: 20_000, answerMs: 20_000 };
export const BRIEF = { connectMs: 20_000, answerMs: 100 };

export const error = (detail) =>
  expect.objectContaining({ kind: 'error', detail: expect.stringMatching(detail) });

/** A loaded machine can stall a probe twice over, which then rightly abstains. */
export async function unstalled(ask) {
  const reading = await ask();
  return reading.detail?.includes('stalled') ? unstalled(ask) : reading;
}

/** The port of a server that does this once it has been asked. */
export async function answering(answer) {
  const listener = await listen(
    createServer((socket) => socket.on('error', () => {}).once('data', (request) => answer(socket, request))),
  );
  onTestFinished(() => listener.close());
  return listener.port;
}
