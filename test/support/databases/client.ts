/**
 * A client on a network host that writes numbers to a database, and then checks what became of them.
 *
 *     const client = new DatabaseClient(await rig.addHost(), 'postgres');
 *     client.startWriting({ hosts: [rig.address('db')] });
 *     const lost = await client.newlyLost();
 */
import { fileURLToPath } from 'node:url';
import { until } from '../../../bench/until.ts';
import { quote } from '../../../lib/guard/shell.ts';
import type { Machine, Program } from '../network/rig.ts';
import { fromRanges, lostWrites, type Range, type Receipt } from './audit.ts';
import { type Database, type Endpoint, PORTS } from './drivers.ts';
import type { Order } from './program.ts';

const PROGRAM = fileURLToPath(new URL('program.ts', import.meta.url));
/** From where `tsx` can be found. */
const cwd = fileURLToPath(new URL('.', import.meta.url));

/** How one writer finds the primary. */
export interface Way {
  hosts: string[];
  /** With this, it asks the sentinel on each of the hosts. */
  sentinelPort?: number;
}

export class DatabaseClient {
  readonly #machine: Machine;
  readonly #database: Database;
  readonly #receipts: Receipt[] = [];
  readonly #reported = new Set<Receipt>();
  #writing: { program: Program; parsed: number } | undefined;

  constructor(machine: Machine, database: Database) {
    this.#machine = machine;
    this.#database = database;
  }

  /** Starts a writer for each way. */
  startWriting(...ways: Way[]): void {
    if (this.#writing) throw new Error('This client is writing already.');
    const write = ways.map(({ hosts, sentinelPort: port }) => ({
      database: this.#database,
      endpoints: this.#endpoints(hosts),
      sentinels: port === undefined ? undefined : hosts.map((host) => ({ host, port })),
    }));
    this.#writing = { program: this.#machine.start(command({ write }), { cwd }), parsed: 0 };
  }

  async stopWriting(): Promise<void> {
    this.#writing?.program.signal('SIGKILL');
    await this.#writing?.program.exited;
    this.receipts();
    this.#writing = undefined;
  }

  /** Every acknowledged write so far, oldest first. */
  receipts(): Receipt[] {
    if (!this.#writing) return this.#receipts;
    const { program, parsed } = this.#writing;
    if (program.stderr()) throw new Error(`The writing client failed: ${program.stderr()}`);
    const lines = program.stdout().slice(parsed).split('\n').slice(0, -1);
    for (const line of lines) {
      this.#receipts.push(JSON.parse(line) as Receipt);
      this.#writing.parsed += line.length + 1;
    }
    return this.#receipts;
  }

  /** Resolves with a write that was sent after this call. */
  nextReceipt(): Promise<Receipt> {
    const now = Date.now();
    return until('a write to be acknowledged', () => {
      const last = this.receipts().at(-1);
      return last && last.sentAt > now && last;
    });
  }

  /** The numbers that each host holds, in ascending order. It rejects if one cannot be read. */
  async read(hosts: string[]): Promise<number[][]> {
    const order = { database: this.#database, read: this.#endpoints(hosts) };
    return (JSON.parse(await this.#machine.run(command(order), { cwd })) as Range[][]).map(fromRanges);
  }

  /** Whether a write made now reaches every host by the time that they are read. */
  async isReplicatedTo(hosts: string[]): Promise<boolean> {
    const { number } = await this.nextReceipt();
    const held = await this.read(hosts).catch(() => undefined);
    return held?.every((numbers) => numbers.includes(number)) ?? false;
  }

  /** The acknowledged writes that the present primary lacks, less those that an earlier call gave. */
  async newlyLost(): Promise<Receipt[]> {
    const { node } = await this.nextReceipt();
    const receipts = this.#receipts.filter((receipt) => !this.#reported.has(receipt));
    const [held = []] = await this.read([node.replace(/:\d+$/, '')]);
    const lost = lostWrites(receipts, held);
    for (const receipt of lost) this.#reported.add(receipt);
    return lost;
  }

  #endpoints(hosts: string[]): Endpoint[] {
    return hosts.map((host) => ({ host, port: PORTS[this.#database] }));
  }
}

function command(order: Order): string {
  return `exec ${[process.execPath, '--import', 'tsx', PROGRAM, JSON.stringify(order)].map(quote).join(' ')}`;
}
