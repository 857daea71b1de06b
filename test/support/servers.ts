/** What the probes' tests talk to. */
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer, Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { IP } from '../unit/hadoop/support.ts';

export { error, IP, PATIENT, unstalled } from '../unit/hadoop/support.ts';

/** Listens on loopback. Every connection must have been closed by the end of the test. */
export async function listen(server) {
  const open = new Set();
  const errors = [];
  server.on('connection', (socket) => {
    open.add(socket);
    socket.on('error', ({ code }) => errors.push(code)).on('close', () => open.delete(socket));
  });
  const closed = () => vi.waitUntil(() => open.size === 0, { timeout: 20_000, interval: 5 });
  onTestFinished(async () => {
    await closed();
    server.close();
  });
  await once(server.listen(0, IP), 'listening');
  return { port: server.address().port, errors, closed };
}

export const answering = (answer) =>
  listen(createServer((socket) => socket.once('data', () => answer(socket))));

/** What loopback cannot be made to do: a connection attempt that meets this fate. */
export function connectionsWill(fate) {
  const spy = vi.spyOn(Socket.prototype, 'connect').mockImplementation(function () {
    fate(this);
    return this;
  });
  onTestFinished(() => spy.mockRestore());
}

export function certificate() {
  const dir = mkdtempSync(join(tmpdir(), 'certificate-'));
  const options = '-x509 -newkey rsa:2048 -nodes -subj /CN=service.test -keyout key -out cert';
  execFileSync('openssl', ['req', ...options.split(' ')], { cwd: dir, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(dir, name), 'utf8'));
  rmSync(dir, { recursive: true });
  return { key, cert };
}
