import { expect, onTestFinished } from 'vitest';
import { findingsOf } from '../../../lib/guard/notes.ts';
import { guardParameters, parseGuardReply } from '../../../lib/guard/protocol.ts';
import { guestAddresses } from '../../../lib/kinds/resources/index.ts';
import { notedService, servicePorts } from '../../../lib/spec/deployment.ts';
import { guardDocument } from '../../../lib/spec/document.ts';
import { render, specOf } from '../../support/guard-node.ts';
import { Container } from './container.ts';

/** A machine that ends with the test. */
export async function bootedContainer() {
  const container = new Container();
  onTestFinished(() => container.remove());
  await container.boot();
  return container;
}

let groups = 0;

/** Sends a group's synthesized document to the machine, as a watcher would. Each order is in a new epoch. */
export function guardOn(container: Container, service, settings = {}) {
  const spec = specOf(service, { settings });
  const document = guardDocument(spec);
  const group = `group-${++groups}`;
  let epoch = 0;
  let boot;

  async function send(action, more = {}) {
    const command = {
      group,
      node: 'a',
      action,
      epoch,
      boot,
      timeoutMs: 60_000,
      ports: servicePorts(spec),
      addresses: guestAddresses(spec.addresses),
      ...more,
    };
    const script = render(document, guardParameters(command, Date.now() + 120_000));
    const { stdout, stderr } = await container.runDocument(script);
    expect(stderr).toBe('');
    const reply = parseGuardReply(stdout);
    boot = reply.boot;
    return reply;
  }
  async function order(action, more = {}) {
    if (boot === undefined) await send('inspect', { timeoutMs: 1000 });
    epoch++;
    return send(action, more);
  }
  return {
    group,
    spec,
    send,
    order,
    /** The outcome, with the reason if it is a failure. */
    outcome: async (action, more = {}) => {
      const { outcome, detail } = await order(action, more);
      return outcome === 'failed' ? `${outcome}: ${detail}` : outcome;
    },
    /** What `doctor` would say of the node. */
    findings: async () => {
      const { outcome, detail, notes } = await send('inspect');
      expect(outcome, detail).toBe('done');
      return findingsOf(notedService(spec), 'a', notes);
    },
  };
}
