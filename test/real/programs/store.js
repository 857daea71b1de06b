// Shared storage, as trusting as a disk: it tells each newcomer where the ledger ends, and writes whatever it is
// sent wherever it is told. Two actives would therefore overwrite each other's entries.
import { appendFileSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';

const { HOST, PORT, JOURNAL } = process.env;
const journal = openSync(JOURNAL, 'a');
let end = 0;

createServer({ noDelay: true }, (socket) => {
  socket.write(`${end}\n`);
  createInterface({ input: socket })
    .on('error', () => {})
    .on('line', (line) => {
      const { position = -1 } = JSON.parse(line);
      end = Math.max(end, position + 1);
      appendFileSync(journal, `${line}\n`);
      if (position >= 0) socket.write(`${position}\n`);
    });
}).listen(Number(PORT), HOST, () => console.log('listening'));
