/** A program: listens where its arguments say, and hands the socket to its parent in another namespace. */
import { createServer } from 'node:net';

const [, , host, port] = process.argv;
const server = createServer().listen(Number(port), host, () => {
  process.send?.('listening', server, () => process.exit());
});
