/** A program: binds a TCP and a UDP port of an address, and hands both to its parent in another namespace. */
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

const [, , host, tcpPort, udpPort] = process.argv;
const server = createServer().listen(Number(tcpPort), host);
const socket = createSocket('udp4').bind(Number(udpPort), host);
await Promise.all([once(server, 'listening'), once(socket, 'listening')]);
process.send?.('tcp', server);
process.send?.('udp', socket, () => process.exit());
