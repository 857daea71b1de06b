import { once } from 'node:events';
import { connect, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { built } from '../os/built.ts';
import { LOOPBACK } from '../os/loopback.ts';
import { spawnOwned } from '../os/processes.ts';
import { type Fabric, GATEWAY } from './fabric.ts';

/** The port that quarantine leaves open. */
const PORT = 443;

/** Where hosts find the local cloud's APIs. */
export const GATEWAY_URL = `http://${GATEWAY}:${PORT}`;

/**
 * Carries hosts' calls to the endpoint on this machine's loopback. A socket stays in the namespace where it
 * was made, whoever holds it, so no link to this machine's network is needed. Returns what closes it.
 */
export async function openGateway(fabric: Fabric, owner: string, endpointUrl: string): Promise<() => void> {
  const args = [built('lib/local/namespaces/listener.js'), GATEWAY, String(PORT)];
  const child = spawnOwned(owner, process.execPath, args, { env: {}, enter: fabric.namespace.enter });
  const [, server] = (await Promise.race([once(child, 'message'), once(child, 'close')])) as [
    unknown,
    Server?,
  ];
  if (!server?.listening) throw new Error(`Nothing could listen at ${GATEWAY_URL} inside the rig.`);
  const callers = new Set<Socket>();
  server.on('connection', (caller) => {
    callers.add(caller.setNoDelay());
    const endpoint = connect({ host: LOOPBACK, port: Number(new URL(endpointUrl).port), noDelay: true });
    pipeline(caller, endpoint, caller, () => callers.delete(caller));
  });
  return () => {
    server.close();
    for (const caller of callers) caller.destroy();
  };
}
