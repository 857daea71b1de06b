/** What Linux says of its processes, in /proc. */
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export interface Process {
  pid: number;
  /** Unlike a pid, this is never used again. */
  identity: string;
  parent: number;
  group: number;
  session: number;
  /** It runs no more, and waits for its parent to collect it. */
  isDead: boolean;
}

/** `hidden`: /proc is mounted so as to keep this process from us. */
export type Unreadable = 'gone' | 'hidden';

/** Also checks that /proc is this pid namespace's, since any other would name the wrong processes. */
export function hasProcessTable(): boolean {
  try {
    return process.platform === 'linux' && readlinkSync('/proc/self') === `${process.pid}`;
  } catch {
    return false;
  }
}

export function listPids(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

export function readProcess(pid: number): Process | Unreadable {
  const file = read(pid, 'stat');
  if (typeof file === 'string') return file;
  // The name comes in brackets, and may hold any character.
  const fields = file.text.slice(file.text.lastIndexOf(')') + 2).split(' ');
  const field = (number: number) => Number(fields[number - 3]);
  const [parent, group, session, threads, startedAt] = [field(4), field(5), field(6), field(20), field(22)];
  if (threads === 0) return 'gone';
  // A process whose first thread has ended shows as a zombie while the others run on.
  const isDead = /^[ZX]/.test(fields[0] ?? '') && threads === 1;
  return { pid, identity: `${pid}@${startedAt}`, parent, group, session, isDead };
}

/** The mark is the soft limit on file locks. Linux has not enforced it since 2.4, and every child inherits it. */
export function readMark(pid: number): { mark: string | undefined } | Unreadable {
  const file = read(pid, 'limits');
  return typeof file === 'string' ? file : { mark: /^Max file locks +(\d+)/m.exec(file.text)?.[1] };
}

function read(pid: number, name: string): { text: string } | Unreadable {
  try {
    const text = readFileSync(`/proc/${pid}/${name}`, 'utf8');
    return text === '' ? 'gone' : { text };
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ESRCH') return 'gone';
    if (code === 'EACCES' || code === 'EPERM') return 'hidden';
    throw error;
  }
}
