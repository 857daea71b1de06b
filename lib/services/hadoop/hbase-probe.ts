import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { z } from 'zod';
import type { Reading } from '../../core/reading.ts';
import { exchange, type Limits, type Miss } from './exchange.ts';

export interface HbaseProbe {
  /** The master's web port, `hbase.master.info.port`. */
  port: number;
  check: 'health' | 'active';
}

export interface MasterStatus {
  /**
   * An `initializing` master has won HBase's election, and does not serve yet. The role is `unpublished` for a
   * while after the master's metrics have started. HBase caches it for their period, 10 s by default.
   */
  state: 'unpublished' | 'backup' | 'initializing' | 'active';
}

const PATH = '/jmx?qry=Hadoop:service=HBase,name=Master,sub=Server';
/** The answer names every region server. */
const MAX_ANSWER_BYTES = 1024 * 1024;

const answerSchema = z.object({
  beans: z.array(
    z.object({
      'tag.isActiveMaster': z.enum(['true', 'false']).optional(),
      masterFinishedInitializationTime: z.number().default(0),
    }),
  ),
});

/** Never rejects. A master is healthy if it answers, and active once it serves. */
export async function hbaseProbe(ip: string, { port, check }: HbaseProbe, limits: Limits): Promise<Reading> {
  const status = await masterStatus(ip, port, limits);
  if (status.kind !== 'status') return status;
  if (check === 'health') return { kind: 'yes' };
  if (status.state === 'unpublished') return { kind: 'error', detail: '/jmx shows no HBase master yet' };
  return { kind: status.state === 'active' ? 'yes' : 'no' };
}

/** Never rejects. */
export async function masterStatus(
  ip: string,
  port: number,
  limits: Limits,
): Promise<({ kind: 'status' } & MasterStatus) | Miss> {
  const exchanged = await exchange(ip, port, limits, async (socket) => stateOf(await ask(socket, ip, port)));
  return 'miss' in exchanged ? exchanged.miss : { kind: 'status', state: exchanged.answer };
}

async function ask(socket: Socket, host: string, port: number): Promise<string> {
  const request = get({ host, port, path: PATH, createConnection: () => socket }).on('error', () => {});
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  if (response.statusCode !== 200) throw new Error(`/jmx answered with status ${response.statusCode}`);
  let body = '';
  for await (const chunk of response.setEncoding('latin1')) {
    body += String(chunk);
    if (body.length > MAX_ANSWER_BYTES) throw new Error('the answer of /jmx is larger than 1 MiB');
  }
  return body;
}

function stateOf(body: string): MasterStatus['state'] {
  let master;
  try {
    [master] = answerSchema.parse(JSON.parse(body)).beans;
  } catch (cause) {
    throw new Error("the answer of /jmx is not an HBase master's", { cause });
  }
  if (!master?.['tag.isActiveMaster']) return 'unpublished';
  if (master['tag.isActiveMaster'] === 'false') return 'backup';
  return master.masterFinishedInitializationTime > 0 ? 'active' : 'initializing';
}
