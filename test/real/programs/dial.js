// Makes one HTTP request, and prints the answer, "silent" or the error's code.
import { get } from 'node:http';
import { text } from 'node:stream/consumers';

const [, , url, waitMs] = process.argv;

function finish(verdict) {
  process.stdout.write(verdict, () => process.exit());
}

get(url, (response) => void text(response).then(finish)).on('error', ({ code }) => finish(code));
setTimeout(() => setImmediate(finish, 'silent'), Number(waitMs));
