// An HTTP service that turns to the next connection only when both ends have closed the last.
// It is slow, so that a probe is often under way. It is active while the file `active` exists.
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';

const { HOST, PORT, UNDERSTUDY_RUN_DIR } = process.env;
const ANSWER_MS = 25;

function answer(request) {
  const isRefused = request.startsWith('GET /active') && !existsSync(join(UNDERSTUDY_RUN_DIR, 'active'));
  return `HTTP/1.1 ${isRefused ? '503 Standby' : '200 OK'}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n`;
}

function serve(socket) {
  socket.once('data', (request) => setTimeout(() => socket.end(answer(String(request))), ANSWER_MS));
  socket.resume();
}

let turn = Promise.resolve();
createServer({ pauseOnConnect: true }, (socket) => {
  const closed = new Promise((resolve) => socket.on('error', () => {}).on('close', resolve));
  turn = turn.then(() => serve(socket)).then(() => closed);
}).listen(Number(PORT), HOST);
