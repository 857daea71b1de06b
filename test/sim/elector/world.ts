import { connect } from '../../../lib/elector/election/connect.ts';
import { pause } from '../../../lib/elector/election/waiting.ts';
import { Elector } from '../../../lib/elector/index.ts';
import { Turn } from '../../../lib/elector/once/turn.ts';
import { DynamoStore } from '../../../lib/store/dynamodb.ts';
import { Table } from '../../../lib/store/table.ts';
import { Dice } from '../engine/dice.ts';
import { Link } from '../engine/link.ts';
import { TableModel } from '../engine/table.ts';
import { ProcessClock, VirtualTime } from '../engine/time.ts';

export const GROUP = 'jobs';
export const LOCK_KEY = { partition: `elector#${GROUP}`, sort: '#lock' };

/** Electors in virtual time, on the real DynamoDB adapter and a simulated table. */
export class World {
  time = new VirtualTime();
  model = new TableModel();
  /** Every callback, in order, such as "a active". */
  log = [];
  calls = [];
  dice;
  link;

  constructor(seed = 1) {
    this.dice = new Dice(seed);
    this.link = new Link(this.time, this.dice, (_, action, input, caller) => {
      this.calls.push({ action, caller, partition: partitionOf(input) });
      return this.model.call(action, input);
    });
  }

  /** The options that put a process into this world. */
  process(name, rate = 1) {
    const clock = new ProcessClock(this.time, rate, this.dice.between(0, 1e6));
    const table = new DynamoStore(this.link.client('table', name, clock), 'table', clock);
    return { group: GROUP, table, clock, random: this.dice };
  }

  table() {
    const { table, clock, random } = this.process('observer');
    return new Table(table, clock, random);
  }

  /** A candidate that has yet to join. `wrap` may come between it and the table. */
  node(name, { wrap = (store) => store, ...options } = {}) {
    const process = this.process(name);
    const node = { clock: process.clock, terms: [], errors: [], elector: undefined };
    const tell = (what, then) => (argument, signal) => {
      this.log.push(`${name} ${what}${what === 'fences' ? ` ${argument.node}` : ''}`);
      if (what === 'active') node.terms.push(argument);
      if (argument instanceof Error) node.errors.push(argument);
      return then?.(argument, signal);
    };
    node.elector = new Elector({
      ...process,
      ...options,
      table: wrap(process.table),
      node: name,
      onActive: tell('active', options.onActive),
      onStandby: tell('standby', options.onStandby),
      onNeutral: tell('neutral', options.onNeutral),
      onFence: tell('fences', options.onFence),
      onFatal: tell('fatal', options.onFatal),
    });
    return node;
  }

  /** What `elect --once` does with the table, around a program that takes this long. Says whether it ran. */
  async once(name, key, forMs = 100) {
    const site = connect(this.process(name), 1000);
    const turn = new Turn(site, name, key, new AbortController().signal);
    if (!(await turn.claim())) return false;
    const started = await turn.start();
    this.log.push(`begins ${key}`);
    await pause(site.clock, forMs, started.term.lost);
    this.log.push(`ends ${key}`);
    await turn.finish(started, { ended: 'itself', code: 0, at: site.clock.wallTime() });
    await turn.close();
    return true;
  }

  /** Joins the first and lets it win, then joins the rest. The log starts afresh. */
  async start(...nodes) {
    nodes[0].elector.join();
    await this.until(() => nodes[0].terms.length > 0);
    for (const node of nodes.slice(1)) node.elector.join();
    await this.pass(2000);
    this.log.length = 0;
  }

  async pass(ms) {
    await this.time.run(ms, () => false);
  }

  /** Gives the time that it took. */
  async until(done, limitMs = 60_000) {
    const startedAt = this.time.now();
    if (!(await this.time.run(limitMs, done))) throw new Error(`It never happened: ${this.log.join(', ')}`);
    return this.time.now() - startedAt;
  }

  async settle(promise) {
    let isSettled = false;
    const settled = () => (isSettled = true);
    promise.then(settled, settled);
    await this.until(() => isSettled);
    return promise;
  }

  /** Returns a function that ends it. */
  weather(weather) {
    this.link.weather.add(weather);
    return () => this.link.weather.delete(weather);
  }

  seat() {
    return JSON.parse(this.model.peek(LOCK_KEY)).payload;
  }

  items(partition) {
    return [...(this.model.backup().get(partition)?.keys() ?? [])];
  }

  erase({ partition, sort }) {
    this.model.call('DeleteItem', { Key: { pk: { S: partition }, sk: { S: sort } } });
  }
}

function partitionOf({ Key, Item, ExpressionAttributeValues }) {
  return (Key?.pk ?? Item?.pk ?? ExpressionAttributeValues?.[':partition'])?.S;
}

/** A store whose writes go through `put`. */
export function intercepting(store, put) {
  return {
    get: (key) => store.get(key),
    list: (partition, newest) => store.list(partition, newest),
    delete: (key, expected) => store.delete(key, expected),
    put: (item, expected) => put(item, () => store.put(item, expected)),
  };
}
