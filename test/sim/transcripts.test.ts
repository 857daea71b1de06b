import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { play } from './transcript.ts';

// `npx vitest run transcripts -u` rewrites the output. Read the diff before you commit it.
// With TRANSCRIPT_SEED=N, latencies vary a little too, which shows whether a transcript rests on a close race.

const seed = Number(process.env.TRANSCRIPT_SEED);
const luck = seed ? { seed, jitter: 0.1 } : undefined;
const folder = new URL('transcripts/', import.meta.url);

test.each(readdirSync(folder).filter((name) => name.endsWith('.txt')))('%s', async (name) => {
  const played = await play(
    `test/sim/transcripts/${name}`,
    readFileSync(new URL(name, folder), 'utf8'),
    luck,
  );
  await expect(played).toMatchFileSnapshot(`transcripts/${name}`);
});

test.each([
  ['strat', '1: There is no command "strat"; try start,'],
  ['run', '1: There is no group yet'],
  ['start {sevrice: {}}', '1: ✖ Unrecognized key: "sevrice"'],
  ['start {service: {kind: tepid}}', 'at service.kind'],
  ['start {config: {mdoe: manual}}', '1: ✖ Unrecognized key: "mdoe"'],
  ['start {nodes: ', '1: Flow map'],
  ['prepare\n----\n\n# Why.\ninject crush a', '5: There is no fault "crush"; try crash,'],
  ['prepare\ninject crash', '2: The fault crash takes 1 argument'],
  ['prepare\ninject badPromotion a flails', '2: There is no argument "flails"'],
  ['prepare\ninject weather {denid: 1}', '2: ✖ Unrecognized key: "denid"'],
  ['prepare\ninject crash a\nheal crash b', '3: No such fault is in force'],
  ['prepare\nask switchover {too: b}', '2: ✖ Unrecognized key: "too"'],
  ['prepare\nrun 5', '2: 5 is not a duration'],
  ['prepare\n----\nrun\n----', '4: ---- must follow a command'],
])('%j is refused', async (text, words) => {
  await expect(play('bad.txt', text)).rejects.toThrow(/^\d/.test(words) ? `bad.txt:${words}` : words);
});
