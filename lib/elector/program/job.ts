import { Descendants } from './descendants.ts';
import { ProcessGroup } from './process-group.ts';
import { hasProcessTable } from './process-table.ts';

/** The program's first process, and all that it has started. */
export interface Job {
  /** Records the first process, which leads its own session. Only that process's parent may call this. */
  begin(pid: number): void;
  /** Asks every process to end. */
  terminate(): void;
  isOver(): boolean;
  /** Resolves once every process has ended. `onDelay` is told once, of any that outlive SIGKILL. */
  kill(onDelay?: (pids: number[]) => void): Promise<void>;
}

/** `keeper` is the pid of the keeper or its reaper, and `mark` is the mark that the reaper was given. */
export function jobOf(keeper: number, mark: string | undefined): Job {
  if (!mark) throw new Error('Only `understudy elect` runs this program');
  return hasProcessTable() ? new Descendants(keeper, mark) : new ProcessGroup();
}
