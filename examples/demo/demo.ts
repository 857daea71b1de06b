/** `npm start`: fails a real two-node service over on the local cloud, under a client's writes. */
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../../lib/base/errors.ts';
import { type Style, Terminal } from '../../lib/base/terminal.ts';
import { type LocalCloud, startLocalCloud } from '../../lib/local/index.ts';
import { LedgerClient } from './client.ts';
import { overlaps, readTerms } from './journal.ts';

const GROUP = 'ledger';
const PATIENCE_MS = 40_000;

const terminal = new Terminal(process, false);
const startedAt = Date.now();

function print(text = '', style?: Style): void {
  console.log(terminal.paragraph(text, 0, style).join('\n'));
}

function note(text: string, style?: Style, at = Date.now()): void {
  const time = `${((at - startedAt) / 1000).toFixed(2)} s`.padStart(8);
  console.log(time + terminal.paragraph(text, 10, style).join('\n').slice(time.length));
}

class Demo {
  readonly #cloud: LocalCloud;
  readonly #client: LedgerClient;
  readonly #outages: [what: string, milliseconds: number][] = [];
  #toldUntil = 0;

  constructor(cloud: LocalCloud) {
    this.#cloud = cloud;
    this.#client = new LedgerClient(cloud.addresses[GROUP] ?? '');
  }

  async run(): Promise<void> {
    try {
      await this.#play();
      await this.#audit();
    } finally {
      await this.#client.stop();
    }
  }

  async #play(): Promise<void> {
    const cloud = this.#cloud;
    const { active: first, standby: second } = await this.#untilSteady();
    note(`A client is writing to ${cloud.addresses[GROUP]}. ${first} is active, and ${second} stands by.`);

    await this.#move('Crash', `The ledger on ${first} is killed.`, second, () =>
      cloud.fault(GROUP, first, 'crash'),
    );
    await this.#heal(first, `The ledger on ${first} is started again.`);

    await this.#move('Lost host', `Host ${second} goes silent.`, first, () =>
      cloud.fault(GROUP, second, 'host-loss'),
    );
    await this.#heal(second, `Host ${second} comes back.`);

    const wish = { verb: 'switchover', to: second } as const;
    await this.#move('Switchover', `An operator asks for ${second}.`, second, () =>
      cloud.stack.admin({ call: 'request', group: GROUP, id: 'demo', by: 'demo', wish }),
    );
    await this.#untilSteady();
  }

  async #move(what: string, how: string, to: string, cause: () => Promise<unknown>): Promise<void> {
    print();
    note(`${what}. ${how}`, 'bold');
    const start = performance.now();
    await cause();
    await this.#until(`${to} to take writes`, async () => {
      const { active } = await this.#status();
      return active === to && this.#client.acknowledged.at(-1)?.node === to ? true : undefined;
    });
    const outage = this.#client.outageSince(start);
    this.#outages.push([what, outage]);
    note(`${to} is taking writes. The client's outage was ${seconds(outage)}.`, 'green');
  }

  async #heal(node: string, how: string): Promise<void> {
    print();
    note(`Rejoin. ${how}`, 'bold');
    await this.#cloud.fault(GROUP, node, 'heal');
    await this.#untilSteady();
    note(`${node} is a ready standby again.`, 'green');
  }

  async #audit(): Promise<void> {
    const lost = await this.#client.finish();
    const terms = readTerms(this.#cloud.sharedDirectory);
    const [overlap] = overlaps(terms);
    if (overlap)
      throw new Error(
        `The journal shows two actives: ${overlap.node} wrote on under epoch ${overlap.epoch}.`,
      );
    if (lost.length > 0)
      throw new Error(`The ledger lost ${lost.length} acknowledged writes, ${lost[0]} first.`);
    print();
    print('Outages that the client saw, on the local cloud:', 'bold');
    for (const [what, outage] of this.#outages) console.log(`  ${what.padEnd(12)}${seconds(outage)}`);
    print();
    print(
      `The nodes' own journal shows one active at a time: ${terms.map(({ node }) => node).join(', then ')}.`,
    );
    print(`All ${this.#client.acknowledged.length} acknowledged writes are in the ledger.`);
    print('On AWS, its API calls and the stop of an instance add time that this does not measure.');
  }

  #untilSteady() {
    return this.#until('an active and a ready standby', async () => {
      const { active, nodes } = await this.#status();
      const standby = Object.keys(nodes).find((node) => nodes[node]?.ready);
      const writing = active !== null && this.#client.acknowledged.at(-1)?.node === active;
      return writing && standby !== undefined ? { active, standby } : undefined;
    });
  }

  /** Tells the controller's history while it waits. */
  async #until<Found>(what: string, look: () => Promise<Found | undefined>): Promise<Found> {
    for (const deadline = performance.now() + PATIENCE_MS; performance.now() < deadline;) {
      await delay(250);
      const found = await look();
      const { events } = await this.#cloud.stack.admin({ call: 'history', group: GROUP });
      for (const { at, reason } of events.filter((event) => event.at > this.#toldUntil)) {
        note(reason, 'dim', at);
        this.#toldUntil = at;
      }
      if (found !== undefined) return found;
    }
    throw new Error(`Gave up waiting for ${what}. ${(await this.#status()).reason}`);
  }

  async #status() {
    const status = (await this.#cloud.stack.admin({ call: 'status' })).groups[GROUP];
    if (!status) throw new Error(`The group ${GROUP} is not deployed.`);
    return status;
  }
}

function seconds(milliseconds: number): string {
  return `${(milliseconds / 1000).toFixed(2)} s`;
}

print('Understudy, on a local cloud', 'bold');
print(
  'Nothing here touches AWS. The watchers are the Lambda bundles that `cdk deploy` ships, the nodes are ' +
    'processes on this machine, and DynamoDB, EC2 and SSM are local stand-ins.',
);
print();
let cloud: LocalCloud | undefined;
try {
  cloud = await startLocalCloud({
    configFile: fileURLToPath(new URL('understudy.yaml', import.meta.url)),
    warn: (message) => terminal.note(message),
  });
  await new Demo(cloud).run();
} catch (error) {
  terminal.note(`The demo failed. ${messageOf(error)}`);
  process.exitCode = 1;
} finally {
  await cloud?.close();
}
