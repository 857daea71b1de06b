// A service that a test can read and steer through files: it is active while GROUP-NODE.active exists, and
// behind while GROUP-NODE.behind does. It starts as a standby.
import { existsSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';

const { HOST, PORT, UNDERSTUDY_SHARED_DIR, UNDERSTUDY_GROUP, UNDERSTUDY_NODE } = process.env;
const flag = (name) => `${UNDERSTUDY_SHARED_DIR}/${UNDERSTUDY_GROUP}-${UNDERSTUDY_NODE}.${name}`;

const answers = {
  '/': () => true,
  '/active': () => existsSync(flag('active')),
  '/ready': () => !existsSync(flag('behind')),
};

rmSync(flag('active'), { force: true });
createServer(({ url }, response) => response.writeHead(answers[url]() ? 200 : 503).end()).listen(
  Number(PORT),
  HOST,
);
