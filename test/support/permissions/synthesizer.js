// A program: answers each config that is posted to it with the templates that the CDK app makes of it.
// One serves a whole test run, since the CDK takes seconds to load. It ends when its input does.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const cdkJson = JSON.parse(readFileSync('cdk.json', 'utf8'));
const templates = new Map();

async function synthesize(config) {
  const { App } = await import('aws-cdk-lib');
  const { ConfigStack } = await import('../../../dist/lib/cdk/config-stack.js');
  const context = { ...cdkJson.context, 'aws:cdk:disable-asset-staging': true };
  const app = new App({ context, outdir: process.argv[2], stackTraces: false, treeMetadata: false });
  const stack = new ConfigStack(app, JSON.parse(config));
  const { directory } = app.synth({ skipValidation: true });
  const templateOf = ({ templateFile }) => JSON.parse(readFileSync(join(directory, templateFile), 'utf8'));
  const nested = stack.node
    .findAll()
    .filter((one) => one.nestedStackParent === stack)
    .map((one) => [stack.getLogicalId(one.nestedStackResource), templateOf(one)]);
  return JSON.stringify({ root: templateOf(stack), nested: Object.fromEntries(nested) });
}

async function answer(request) {
  const config = await text(request);
  if (!templates.has(config)) templates.set(config, synthesize(config));
  return templates.get(config);
}

const server = createServer((request, response) => {
  response.setHeader('connection', 'close');
  answer(request).then(
    (template) => response.end(template),
    (error) => response.writeHead(500).end(String(error.stack)),
  );
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
await text(process.stdin);
process.exit();
