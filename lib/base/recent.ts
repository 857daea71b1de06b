/** Keeps only the latest entries of a log that would otherwise grow for as long as the local cloud runs. */
export class Recent<Entry> {
  readonly #limit: number;
  #entries: Entry[] = [];

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(entry: Entry): void {
    if (this.#entries.push(entry) >= 2 * this.#limit) this.#entries = this.list();
  }

  /** Oldest first. */
  list(): Entry[] {
    return this.#entries.slice(-this.#limit);
  }
}
