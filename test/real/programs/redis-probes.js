// Answers HTTP probes for the Redis on its own host, which it asks afresh each time.
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';

const { HOST, PORT } = process.env;

const ANSWERS = {
  '/health': (info) => info.role !== undefined,
  '/primary': (info) => info.role === 'master',
  '/linked': (info) => info.master_link_status === 'up',
  '/offset': (info) => info.master_repl_offset,
};

async function replicationInfo() {
  const redis = connect(6379, HOST);
  redis.write('INFO replication\r\nQUIT\r\n');
  const reply = await text(redis).catch(() => '');
  return Object.fromEntries(reply.split('\r\n').map((line) => line.split(':')));
}

async function respond({ url }, response) {
  const answer = ANSWERS[url](await replicationInfo());
  response.writeHead(answer ? 200 : 503).end(String(answer));
}

createServer((request, response) => void respond(request, response)).listen(Number(PORT), HOST);
