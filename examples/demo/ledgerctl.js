// Controls the ledger on this node: `promote EPOCH`, `demote` or `kill`.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';

const { HOST: host, PORT: port, UNDERSTUDY_RUN_DIR } = process.env;
const [, , verb, epoch] = process.argv;

function fail(error) {
  // A ledger that is not running is no active, so it needs no demotion.
  if (verb === 'demote' && error.code === 'ECONNREFUSED') process.exit(0);
  console.error(`ledgerctl ${verb}: ${error.message}`);
  process.exit(1);
}

if (verb === 'kill') {
  // The pid file can be trusted only while the port is open.
  connect({ host, port }, () => {
    process.kill(Number(readFileSync(join(UNDERSTUDY_RUN_DIR, 'ledgerd.pid'), 'utf8')), 'SIGKILL');
    process.exit(0);
  }).on('error', fail);
} else {
  request({ host, port, method: 'POST', path: `/${verb}` }, ({ statusCode }) => {
    if (statusCode === 200) process.exit(0);
    fail(new Error(`the ledger answered ${statusCode}`));
  })
    .on('error', fail)
    .end(epoch);
}
