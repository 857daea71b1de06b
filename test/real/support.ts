import { expect, onTestFinished } from 'vitest';
import { watch } from '../support/end-to-end.ts';
import { eventually, writeConfig } from '../support/local-cloud.ts';
import { startRig } from '../support/network/rig.ts';
import { deployLedger, program } from './ledger.ts';

/** A rig that ends with the test. */
export async function testRig() {
  const rig = await startRig();
  onTestFinished(() => rig.close());
  return rig;
}

/** Deploys groups on a rig. */
export function deploy(rig, groups, options = {}) {
  return rig.startCloud({ configFile: writeConfig(groups), ...options });
}

/** What a new HTTP connection from a host meets: the answer, "silent", or an error's code. */
export function dial(from, address, waitMs = 10_000) {
  return from.run(`${program('dial')} http://${address}/ ${waitMs}`);
}

export async function expectSilence(from, address) {
  expect(await dial(from, address, 700)).toBe('silent');
}

/** The ledger with a active, b ready, and clients writing. */
export async function startLedger(settings = {}, options = {}) {
  const rig = await testRig();
  const ledger = await deployLedger(rig, settings, options);
  const group = watch(ledger.cloud, 'ledger');
  async function untilWriting(node) {
    const before = ledger.acknowledged().length;
    const isWriting = () => expect(ledger.acknowledged().slice(before).at(-1)?.node).toBe(node);
    await eventually(isWriting, 60_000).catch(async (cause) => {
      const reasons = (await group.history()).map(({ reason }) => reason);
      throw new Error([`${node} takes no writes.`, ...reasons].join('\n'), { cause });
    });
  }
  await group.untilSteady('a');
  await untilWriting('a');
  return {
    ...ledger,
    ...group,
    rig,
    untilWriting,
    /** Checks the ledger's own records, and returns who was active, in order. */
    audit: () => {
      const { actives, ...faults } = ledger.judge();
      expect(faults).toEqual({ overlaps: [], lost: [] });
      return actives.join(' ');
    },
  };
}
