// A candidate that reports each promotion, and each write that was acknowledged, as a line of JSON.
import { setTimeout as sleep } from 'node:timers/promises';
import { Elector, StateStore } from 'cdk-understudy/elector';

const [, , group, node] = process.argv;
const say = (message) =>
  console.log(JSON.stringify({ ...message, at: Number(process.hrtime.bigint()) / 1e6 }));
const store = new StateStore({ group });
const elector = new Elector({
  group,
  node,
  async onActive(leadership) {
    const { epoch, signal } = leadership;
    say({ active: epoch });
    const state = await store.open(leadership);
    for (let count = 0; ; count++) {
      // The second write is large and overwrites, so that the log is compacted.
      await Promise.all([state.put(`${epoch}/${count}`, node), state.put('ballast', 'x'.repeat(10_000))]);
      say({ wrote: `${epoch}/${count}` });
      await sleep(40, undefined, { signal });
    }
  },
  onStandby: () => say({ standby: true }),
});
process.on('SIGHUP', () => void elector.cede(500));
elector.join();
await store.follow();
