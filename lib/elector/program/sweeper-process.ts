/** The reaper runs this process to kill the job of a keeper that has died. */
import { jobOf } from './job.ts';

await jobOf(process.pid, process.env.MARK).kill();
