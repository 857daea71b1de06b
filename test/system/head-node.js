// Stands in for one head-node service, with the answers that its documentation gives.
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';

const { HOST, PORT, UNDERSTUDY_MEMBER, UNDERSTUDY_NODE, UNDERSTUDY_SHARED_DIR } = process.env;

const ANSWERS = {
  ambari: {
    '/': [200, '<!DOCTYPE html><title>Ambari</title>'],
    '/api/v1/check': [403, '{"status":403,"message":"Authentication required"}'],
  },
  livy: { '/sessions': [200, '{"from":0,"total":0,"sessions":[]}'] },
};

createServer(({ url }, response) => {
  const [status, body] = ANSWERS[UNDERSTUDY_MEMBER][url.split('?')[0]] ?? [404, ''];
  response.writeHead(status).end(body);
}).listen(Number(PORT), HOST, () =>
  appendFileSync(
    `${UNDERSTUDY_SHARED_DIR}/starts`,
    `${UNDERSTUDY_NODE} ${UNDERSTUDY_MEMBER} ${process.pid}\n`,
  ),
);
