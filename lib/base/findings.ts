/** Something found before an outage that would, or might, keep a failover from working. */
export interface Finding {
  /** A short fixed name for what was checked, such as `permissions` or `address`. */
  readonly check: string;
  /** A blocker means that failover would not work. */
  readonly severity: 'blocker' | 'warning';
  readonly node?: string;
  /** One sentence: what is wrong, and what would follow from it. */
  readonly problem: string;
  /** One sentence: what to do about it. */
  readonly remedy: string;
}

export function blocker(check: string, problem: string, remedy: string, node?: string): Finding {
  return { check, severity: 'blocker', node, problem, remedy };
}

export function warning(check: string, problem: string, remedy: string, node?: string): Finding {
  return { check, severity: 'warning', node, problem, remedy };
}
