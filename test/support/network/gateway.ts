import type { Socket as UdpSocket } from 'node:dgram';
import { connect, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { DNS_PORT } from '../../../lib/local/model/ec2.ts';
import type { Route53Model } from '../../../lib/local/model/route53.ts';
import { LOOPBACK } from '../../../lib/local/os/loopback.ts';
import { spawnOwned } from '../../../lib/local/os/processes.ts';
import { type Fabric, GATEWAY } from './fabric.ts';
import { answerQuery } from './name-server.ts';

/** The port that quarantine leaves open. */
const API_PORT = 443;

/** Where hosts find the local cloud's APIs. */
export const GATEWAY_URL = `http://${GATEWAY}:${API_PORT}`;

export const LISTENER = fileURLToPath(new URL('./listener.js', import.meta.url));

/** Carries hosts' calls to the endpoint on loopback, and answers their DNS queries. Returns what closes it. */
export async function openGateway(
  fabric: Fabric,
  owner: string,
  endpointUrl: string,
  route53: Route53Model,
): Promise<() => void> {
  const [server, resolver] = await bindInside(fabric, owner);
  const callers = new Set<Socket>();
  server.on('connection', (caller) => {
    callers.add(caller.setNoDelay());
    const endpoint = connect({ host: LOOPBACK, port: Number(new URL(endpointUrl).port), noDelay: true });
    pipeline(caller, endpoint, caller, () => callers.delete(caller));
  });
  resolver.on('message', (query, { port, address }) => {
    try {
      resolver.send(answerQuery(route53, query), port, address, () => {});
    } catch {
      // Name servers ignore what they cannot read.
    }
  });
  return () => {
    server.close();
    resolver.close();
    for (const caller of callers) caller.destroy();
  };
}

/** A socket stays in the namespace where it was made, whoever holds it, so no link to this machine is needed. */
function bindInside(fabric: Fabric, owner: string): Promise<[Server, UdpSocket]> {
  const args = [LISTENER, GATEWAY, String(API_PORT), String(DNS_PORT)];
  const child = spawnOwned(owner, process.execPath, args, { env: {}, enter: fabric.namespace.enter });
  const handles: unknown[] = [];
  return new Promise((resolve, reject) => {
    child.on('message', (_kind, handle) => {
      if (handles.push(handle) === 2) resolve(handles as [Server, UdpSocket]);
    });
    child.on('error', reject).on('close', () => reject(new Error("The rig's gateway could not listen.")));
  });
}
