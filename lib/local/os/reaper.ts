/** A program: removes a workspace when its input closes, as it does however the local cloud ends. */
import { rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { killOwned } from './processes.ts';

const [, , workspace] = process.argv;
if (!workspace) throw new Error('Name the workspace to remove.');

// A supervisor may signal the whole process tree. The cloud then ends, and that is the cue.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

await text(process.stdin);
await killOwned(workspace);
rmSync(workspace, { recursive: true, force: true });
