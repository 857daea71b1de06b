// A service that talks to other nodes on request, so that a test can see a connection from both of its ends.
// It echoes on its own port. On the health probe's, /open/NAME/VARIABLE connects to the port in that variable,
// /say/NAME/TEXT writes, and any request is answered with what has become of each connection.
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer } from 'node:net';

const { env } = process;
const sockets = {};
const seen = { node: env.UNDERSTUDY_NODE, made: {}, accepted: [] };

function watch(socket) {
  const record = { heard: '', isOpen: true };
  socket.on('data', (data) => (record.heard += data));
  socket.on('error', () => {}).on('close', () => (record.isOpen = false));
  return record;
}

createServer((socket) => seen.accepted.push(watch(socket.pipe(socket)))).listen(env.PORT_7000, env.HOST);

createHttpServer((request, response) => {
  const [, verb, name, word] = request.url.split('/');
  if (verb === 'open') seen.made[name] = watch((sockets[name] = connect(env[word], env.HOST)));
  if (verb === 'say') sockets[name].write(word);
  response.end(JSON.stringify(seen));
}).listen(env.PORT, env.HOST);
