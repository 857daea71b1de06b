import { execFile } from 'node:child_process';
import { expect, onTestFinished } from 'vitest';
import { LedgerClient } from '../../examples/demo/client.ts';
import { overlaps, readTerms } from '../../examples/demo/journal.ts';
import { built } from '../../lib/base/built.ts';
import { eventually, ledger, startCloud } from './local-cloud.ts';

export const CLI = built('bin/understudy.js');

/** For tests that only wait for a lost host to be stopped. Those in test/real keep the defaults. */
export const QUICK_STOP = { failAfter: { silent: '1500ms' }, waitBefore: { stop: '2s' } };

export function understudy(env, ...args) {
  return new Promise((resolve) => {
    execFile(process.execPath, [CLI, ...args], { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

/** Waits on a group's status without a CLI process for each look. */
export function watch(cloud, group) {
  const status = async () => (await cloud.stack.admin({ call: 'status' })).groups[group];
  const until = (expected) =>
    eventually(async () => {
      const current = await status();
      expect(current, current.reason).toMatchObject(expected);
      return current;
    });
  return {
    status,
    until,
    untilSteady: (active) => until({ active, takeover: null, nodes: { [other(active)]: { ready: true } } }),
    history: async () => (await cloud.stack.admin({ call: 'history', group })).events,
  };
}

export const other = (node) => (node === 'a' ? 'b' : 'a');

/** The demo's ledger with a active, b ready, and a client writing. */
export async function startLedger(settings = {}, options = {}) {
  const cloud = await startCloud({ ledger: ledger(1, settings) }, options);
  const group = watch(cloud, 'ledger');
  await group.untilSteady('a');
  const client = new LedgerClient(cloud.addresses.ledger);
  onTestFinished(() => client.stop());
  async function untilWriting(node) {
    const before = client.acknowledged.length;
    await eventually(() => expect(client.acknowledged.slice(before).at(-1)?.node).toBe(node));
  }
  await untilWriting('a');
  return {
    ...group,
    cloud,
    untilWriting,
    /** Checks the nodes' own record, and returns who was active, in order. */
    audit: async () => {
      expect(await client.finish()).toEqual([]);
      const terms = readTerms(cloud.sharedDirectory);
      expect(overlaps(terms)).toEqual([]);
      return terms.map(({ node }) => node).join(' ');
    },
  };
}

/** The calls that changed an instance or an address. */
export function changesIn(calls) {
  return calls.filter(
    ({ service, action, input }) => service === 'ec2' && !action.startsWith('Describe') && !input.DryRun,
  );
}

export const isGuard = (action) => (call) =>
  call.action === 'SendCommand' && call.input.Parameters.action[0] === action;
