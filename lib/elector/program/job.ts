import { Descendants } from './descendants.ts';
import { ProcessGroup } from './process-group.ts';
import { hasProcessTable } from './process-table.ts';

/** The program's first process, and all that it has started. */
export interface Job {
  /** Tells it of the first process, which leads a session of its own. Only that process's parent may. */
  begin(pid: number): void;
  /** Asks every process to end. */
  terminate(): void;
  isOver(): boolean;
  /** Resolves once every process has ended. `onDelay` is told once, of any that outlive SIGKILL. */
  kill(onDelay?: (pids: number[]) => void): Promise<void>;
}

/** `keeper` is the keeper or its reaper, and `mark` is what the reaper was given. */
export function jobOf(keeper: number, mark: string | undefined): Job {
  if (!mark) throw new Error('Only `understudy elect` runs this program');
  return hasProcessTable() ? new Descendants(keeper, mark) : new ProcessGroup();
}
