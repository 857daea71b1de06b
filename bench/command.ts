/** Times whole runs of the built command. `status` asks a stand-in for Lambda on loopback, which answers at once. */
import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { built } from '../lib/base/built.ts';
import { offlineEnvironment } from '../lib/local/offline.ts';
import { listen, LOOPBACK } from '../lib/local/os/loopback.ts';
import { median } from './figures.ts';

const RUNS = 11;
const CLI = built('bin/understudy.js');
const FILE = ['--config', 'examples/understudy.yaml'];

const result = { at: 0, stale: false, watchers: {}, groups: {} };
const lambda = await listen(createServer((_, response) => response.end(JSON.stringify({ result }))));
const env = { PATH: process.env.PATH, ...offlineEnvironment(`http://${LOOPBACK}:${lambda.port}`) };

for (const [title, args] of Object.entries({
  'node alone': ['--eval', '0'],
  '--help': [CLI, '--help'],
  'validate, three groups': [CLI, 'validate', ...FILE],
  status: [CLI, 'status', ...FILE],
})) {
  const times: number[] = [];
  while (times.length < RUNS) {
    const startedAt = performance.now();
    await promisify(execFile)(process.execPath, args, { env });
    times.push(Math.round(performance.now() - startedAt));
  }
  console.log(`${title}: median ${median(times)} ms, best ${Math.min(...times)} ms`);
}
lambda.close();
