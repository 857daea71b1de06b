// A ledger whose active keeps one connection to the store. The demo's ledgerctl.sh controls it.
// An active leaves its name, clients or not, both in the store and in a file that no network fault can hide.
import { appendFileSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

const { HOST, PORT, STORE, STORE_PORT, UNDERSTUDY_NODE: node } = process.env;
const control = (name) => join(process.env.UNDERSTUDY_RUN_DIR, `ledgerd.${name}`);
const witness = openSync(join(process.env.UNDERSTUDY_SHARED_DIR, 'ledger.journal'), 'a');
let request = '';
let term;

/** Until the store has said where the ledger ends, the term has no position and the node is not active. */
function beginTerm(epoch, begun) {
  const store = connect({ host: STORE, port: Number(STORE_PORT), noDelay: true });
  const own = { epoch, store, position: undefined, waiting: new Map() };
  createInterface({ input: store })
    // Without its storage it is of no use.
    .on('error', () => process.exit(1))
    .on('line', (line) => {
      if (own.position === undefined) begun((own.position = Number(line)));
      own.waiting.get(line)?.();
      own.waiting.delete(line);
    });
  return own;
}

function obey() {
  const asked = readFileSync(control('request'), 'utf8');
  if (asked === request) return;
  request = asked;
  const [, verb, epoch] = asked.trim().split(' ');
  const done = () => writeFileSync(control('obeyed'), asked);
  // A reset discards what has not been sent, which a close would go on delivering.
  if (term?.store.connecting) term.store.destroy();
  else term?.store.resetAndDestroy();
  term = verb === 'promote' ? beginTerm(Number(epoch), done) : undefined;
  if (!term) done();
}

const isActive = () => term?.position !== undefined;
const line = (more) => `${JSON.stringify({ node, epoch: term.epoch, ...more })}\n`;

function tick() {
  obey();
  if (!isActive()) return;
  appendFileSync(witness, line());
  term.store.write(line());
}

function answer({ url }, entry, response) {
  if (url !== '/health' && !isActive()) return response.writeHead(503).end();
  if (url !== '/entries') return response.end();
  const position = term.position++;
  term.waiting.set(String(position), () => response.end(node));
  return term.store.write(line({ position, entry }));
}

createServer((incoming, response) => {
  text(incoming).then(
    (body) => answer(incoming, body, response),
    () => response.destroy(),
  );
}).listen(Number(PORT), HOST, () => {
  for (const name of ['request', 'obeyed']) writeFileSync(control(name), '');
  writeFileSync(control('pid'), `${process.pid}\n`);
  setInterval(tick, 20);
});
