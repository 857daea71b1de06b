import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../base/pacing.ts';
import { SECOND } from '../../base/time.ts';
import type { Job } from './job.ts';
import { signalGroup } from './process-group.ts';
import { listPids, type Process, readMark, readProcess } from './process-table.ts';

/** How long pids outside the job are remembered. After a longer gap between scans they may have been reused. */
const OUTSIDERS_KEPT_MS = SECOND;
const LONGEST_PAUSE_MS = 200;
const DELAY_WORTH_TELLING_MS = 2 * SECOND;

interface Scan {
  living: Process[];
  /** True if no process can have been missed: none of the job's was new, and none at all ended before it was read. */
  isComplete: boolean;
}

/**
 * A job on Linux. A process belongs to the job if it bears the mark, if its parent is the keeper or the reaper, or if
 * its parent or its session belongs to the job. Only a descendant of the program can meet any of these tests.
 */
export class Descendants implements Job {
  readonly #keeper: string | undefined;
  readonly #mark: string;
  /** The job's first process, kept until its session is empty. */
  #first: Process | undefined;
  /** The identities of the job's processes at the last scan. */
  #inJob = new Set<string>();
  /** Pids outside the job. Later scans skip them, and so are quick enough to catch a process that keeps forking. */
  #outsiders = new Set<number>();
  #scannedAt = -Infinity;

  constructor(keeper: number, mark: string) {
    this.#keeper = processOf(keeper)?.identity;
    this.#mark = mark;
  }

  begin(pid: number): void {
    this.#first = processOf(pid);
  }

  terminate(): void {
    const { living } = this.#scan();
    signal(living, 'SIGTERM');
    // A stopped process cannot act on SIGTERM until it is continued.
    signal(living, 'SIGCONT');
  }

  isOver(): boolean {
    const { living, isComplete } = this.#scan();
    return isComplete && living.length === 0;
  }

  async kill(onDelay?: (pids: number[]) => void): Promise<void> {
    await this.#killAllSeen(onDelay);
    // The job may have reused a skipped pid between two scans, so look at every process once more.
    this.#outsiders.clear();
    await this.#killAllSeen(onDelay);
  }

  /** Stops the processes until a scan has found them all, since a stopped process cannot fork, and then kills them. */
  async #killAllSeen(onDelay?: (pids: number[]) => void): Promise<void> {
    for (let kills = 0, waitedMs = 0; ;) {
      const { living, isComplete } = this.#scan();
      if (!isComplete) {
        signal(living, 'SIGSTOP');
        await nextTurn();
        continue;
      }
      if (living.length === 0) return;
      signal(living, 'SIGKILL');
      if (waitedMs >= DELAY_WORTH_TELLING_MS) {
        onDelay?.(living.map(({ pid }) => pid));
        waitedMs = -Infinity;
      }
      const pauseMs = backoffMs(1, kills++, LONGEST_PAUSE_MS);
      waitedMs += pauseMs;
      await sleep(pauseMs);
    }
  }

  #scan(): Scan {
    const { processes, marked, gone, outsiders } = this.#read();
    // The keeper and the reaper have a session to themselves.
    const keepersSession = processes.find(({ identity }) => identity === this.#keeper)?.session;
    const keepers = pidsOf(processes.filter(({ session }) => session === keepersSession));
    const others = processes.filter(({ pid }) => !keepers.has(pid));
    const firstSession = this.#firstSession(others, gone);
    const inJob = withRelatives(
      others,
      ({ pid, identity, parent, session }) =>
        marked.has(pid) || keepers.has(parent) || session === firstSession || this.#inJob.has(identity),
    );
    // These have just lost their parent. The next scan shows their new parent, and so whether they are the job's.
    const orphans = withRelatives(others, ({ parent }) => gone.has(parent));
    const judged = pidsOf([...inJob, ...orphans]);
    this.#outsiders = new Set([...outsiders, ...[...pidsOf(others)].filter((pid) => !judged.has(pid))]);

    const isComplete = gone.size === 0 && inJob.every(({ identity }) => this.#inJob.has(identity));
    this.#inJob = new Set(inJob.map(({ identity }) => identity));
    return { living: inJob.filter(({ isDead }) => !isDead), isComplete };
  }

  #read() {
    if (performance.now() - this.#scannedAt > OUTSIDERS_KEPT_MS) this.#outsiders.clear();
    this.#scannedAt = performance.now();
    const processes: Process[] = [];
    const [marked, gone, outsiders] = [new Set<number>(), new Set<number>(), new Set<number>()];
    // The newest processes are read first, since they are the likeliest to end during the scan.
    for (const pid of listPids().reverse()) {
      const limit = this.#outsiders.has(pid) ? 'known' : readMark(pid);
      const process = limit === 'known' ? limit : readProcess(pid);
      if (process === 'gone') gone.add(pid);
      else if (typeof process === 'string') outsiders.add(pid);
      else processes.push(process);
      if (typeof limit === 'object' && limit.mark === this.#mark) marked.add(pid);
    }
    return { processes, marked, gone, outsiders };
  }

  /** The first process's session. It is forgotten once empty, since an unrelated process may reuse its number. */
  #firstSession(processes: Process[], gone: Set<number>): number | undefined {
    const first = this.#first;
    const isEmpty = gone.size === 0 && !processes.some(({ session }) => session === first?.pid);
    const isTaken = processes.some(({ pid, identity }) => pid === first?.pid && identity !== first.identity);
    if (isEmpty || isTaken) this.#first = undefined;
    return this.#first?.pid;
  }
}

function processOf(pid: number): Process | undefined {
  const process = readProcess(pid);
  return typeof process === 'object' ? process : undefined;
}

function pidsOf(processes: Process[]): Set<number> {
  return new Set(processes.map(({ pid }) => pid));
}

/** The chosen processes, their children and those in their sessions, and so on. */
function withRelatives(processes: Process[], isChosen: (process: Process) => boolean): Process[] {
  for (let relatives = processes.filter(isChosen); ;) {
    const [pids, sessions] = [pidsOf(relatives), new Set(relatives.map(({ session }) => session))];
    const more = processes.filter(({ parent, session }) => pids.has(parent) || sessions.has(session));
    if (more.length === relatives.length) return relatives;
    relatives = more;
  }
}

/**
 * Signals whole process groups, which also reaches a fork under way. That is safe because a group lies within one
 * session, so all of it belongs to the job.
 */
function signal(processes: Process[], name: NodeJS.Signals): void {
  const signalled = new Set<number>();
  for (const { pid, identity, group } of processes) {
    if (signalled.has(group)) continue;
    // The scan may be old, and the pid somebody else's by now.
    const now = processOf(pid);
    if (now?.identity !== identity || now.group <= 1 || signalled.has(now.group)) continue;
    signalGroup(now.group, name);
    signalled.add(now.group);
  }
}
