// `receive` counts datagrams until `finish` is run on the same host. `send ADDRESS COUNT` sends them.
import { createSocket } from 'node:dgram';
import { promisify } from 'node:util';

const [, , verb, address = '127.0.0.1', count = 1] = process.argv;
const PORT = 9;
const socket = createSocket({ type: 'udp4', recvBufferSize: 1 << 20 });

if (verb === 'receive') {
  let received = 0;
  socket.bind(PORT, () => console.log('listening'));
  socket.on('message', (message) => {
    if (String(message) === 'send') received++;
    else socket.close(() => console.log(received));
  });
} else {
  for (let sent = 0; sent < count; sent++) await promisify(socket.send.bind(socket))(verb, PORT, address);
  socket.close();
}
