// A small ledger on shared storage. The active appends to the journal, and the standby follows it.
// Nothing here turns away a stale active: keeping to one writer is left wholly to Understudy.
import { appendFileSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const { HOST, PORT, UNDERSTUDY_NODE: node, UNDERSTUDY_RUN_DIR, UNDERSTUDY_SHARED_DIR } = process.env;
const TICK_MS = 10;
const control = (name) => join(UNDERSTUDY_RUN_DIR, `ledgerd.${name}`);

const journal = openSync(join(UNDERSTUDY_SHARED_DIR, 'ledger.journal'), 'a+');
const follower = openSync(join(UNDERSTUDY_SHARED_DIR, 'ledger.journal'), 'r');
const entries = [];
let unfinishedLine = '';
let followedAt = -Infinity;
/** The epoch under which this node is active. It always starts as a standby. */
let epoch;
let obeyed = '';

function follow() {
  const lines = (unfinishedLine + readFileSync(follower, 'utf8')).split('\n');
  unfinishedLine = lines.pop();
  for (const { entry } of lines.map((line) => JSON.parse(line))) {
    if (entry !== undefined) entries.push(entry);
  }
  followedAt = performance.now();
}

/** Without an entry, the line only records who was active. */
function append(entry) {
  appendFileSync(journal, `${JSON.stringify({ node, epoch, entry })}\n`);
}

/** Carries out what ledgerctl.sh last asked for, and tells it so. */
function obey() {
  const request = readFileSync(control('request'), 'utf8');
  if (request === obeyed) return;
  const [, verb, token] = request.trim().split(' ');
  follow();
  epoch = verb === 'promote' ? Number(token) : undefined;
  writeFileSync(control('obeyed'), request);
  obeyed = request;
}

function tick() {
  obey();
  if (epoch === undefined) follow();
  else append();
}

const yesIf = (condition) => (condition ? [200, 'yes'] : [503, 'no']);

const routes = {
  'GET /health': () => yesIf(true),
  'GET /active': () => yesIf(epoch !== undefined),
  'GET /caught-up': () => yesIf(performance.now() - followedAt < 1000),
  'GET /entries': () => {
    follow();
    return [200, JSON.stringify(entries)];
  },
  'POST /entries': (entry) => {
    if (epoch === undefined) return [503, 'standby'];
    append(entry);
    return [200, node];
  },
};

const server = createServer((request, response) => {
  text(request).then(
    (body) => {
      const [status, answer] = routes[`${request.method} ${request.url}`]?.(body) ?? [404, 'not found'];
      response.writeHead(status).end(answer);
    },
    () => response.destroy(),
  );
});

server.listen(Number(PORT), HOST, () => {
  for (const name of ['request', 'obeyed']) writeFileSync(control(name), '');
  writeFileSync(control('pid'), `${process.pid}\n`);
  setInterval(tick, TICK_MS);
});
