// Makes one HTTP request, and prints the answer, "silent" or the error's code.
import { get } from 'node:http';

const [, , url, waitMs] = process.argv;

function finish(verdict) {
  process.stdout.write(verdict, () => process.exit());
}

get(url, (response) => response.setEncoding('utf8').once('data', finish)).on('error', ({ code }) =>
  finish(code),
);
setTimeout(() => setImmediate(finish, 'silent'), Number(waitMs));
