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
