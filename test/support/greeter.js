// A service with no roles. It answers every request with its node's name and its process id.
import { createServer } from 'node:http';

const { HOST, PORT, UNDERSTUDY_NODE } = process.env;

createServer({ keepAliveTimeout: 0 }, (_request, response) => {
  response.end(`${UNDERSTUDY_NODE} ${process.pid}`);
}).listen(Number(PORT), HOST);
