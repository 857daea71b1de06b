// An HTTP server that serves one connection at a time, as many small health endpoints do. It prints its port.
// It never answers /stuck, and turns to the next client only when the last has closed.
import { once } from 'node:events';
import { createServer } from 'node:net';

function serve(socket) {
  socket.once('data', (request) => {
    console.log('asked');
    if (!String(request).includes('/stuck')) socket.write('HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n1');
  });
  socket.resume();
  return once(socket, 'close').catch(() => {});
}

let turn = Promise.resolve();
const server = createServer({ pauseOnConnect: true }, (socket) => {
  turn = turn.then(() => serve(socket));
}).listen(0, '127.0.0.1', () => console.log(server.address().port));
