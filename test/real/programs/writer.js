// Two clients that append to the ledger and know nothing of failover. One keeps its connection, and the other
// makes a new one for each entry. Both note every entry that was acknowledged.
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';

const [, , url, receipts] = process.argv;

async function write(entry, agent) {
  const sent = request(url, { method: 'POST', agent, signal: AbortSignal.timeout(500) });
  const [response] = await once(sent.on('error', () => {}).end(entry), 'response');
  const node = await text(response);
  if (response.statusCode === 200) appendFileSync(receipts, `${JSON.stringify({ entry, node })}\n`);
}

async function writeOn(name, agent) {
  for (let serial = 1; ; serial++) {
    await write(`${name} ${serial}`, agent).catch(() => {});
    await delay(40);
  }
}

await Promise.all([writeOn('kept', new Agent({ keepAlive: true })), writeOn('fresh', new Agent())]);
