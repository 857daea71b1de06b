// A job scheduler. Run several: one works, and when it dies another resumes each job at its last saved step.
import { setTimeout as sleep } from 'node:timers/promises';
import { Elector, StateStore } from 'cdk-understudy/elector';

const group = 'scheduler';
const JOBS = { backup: 20, report: 30 };
const STEP_MS = Number(process.env.STEP_MS ?? 1000);

const store = new StateStore({ group });
const elector = new Elector({
  group,
  node: process.argv[2],
  async onActive(leadership) {
    const state = await store.open(leadership);
    console.log(`active in epoch ${leadership.epoch}`);
    await Promise.all(Object.keys(JOBS).map((job) => run(job, state, leadership)));
    console.log('all jobs are done');
  },
  onStandby: () => console.log('standby'),
  onNeutral: (cause) => console.log(`neutral: ${cause.message}`),
});

async function run(job, state, { signal }) {
  for (let step = (state.get(job) ?? 0) + 1; step <= JOBS[job]; step++) {
    // The work goes here. A step that a crash cuts short is run again, so it must be safe to repeat.
    await sleep(STEP_MS, undefined, { signal });
    await state.put(job, step);
    console.log(`${job}: step ${step} of ${JOBS[job]}`);
  }
}

const ending = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => ending.abort());
elector.join();
await store.follow({ signal: ending.signal });
await elector.quit();
