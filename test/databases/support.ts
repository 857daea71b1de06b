import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { quote } from '../../lib/guard/shell.ts';
import { testRig } from '../real/support.ts';
import { deployDatabase, GROUP, NODES } from '../support/databases/group.ts';
import { understudy, watch } from '../support/end-to-end.ts';
import { eventually } from '../support/local-cloud.ts';

/** Three nodes, with a as the primary, the others ready, and a client writing. */
export async function startDatabase(database, options = {}, settings = {}) {
  const rig = await testRig();
  const group = await deployDatabase(rig, database, { service: { [database]: options }, ...settings });
  const { cloud, client, hosts } = group;
  const watched = watch(cloud, GROUP);
  const told = async () => (await watched.history()).map(({ reason }) => reason).join('\n');
  const until = (expected) =>
    eventually(async () => {
      const status = await group.status();
      expect(status, `${await told()}\n${JSON.stringify(status)}`).toMatchObject(expected);
      return status;
    }, 90_000);

  /** Resolves with the active, once every other node could take over and has what is being written. */
  async function untilWhole() {
    const { active } = await eventually(async () => {
      const status = await group.status();
      const unready = NODES.filter((node) => node !== status.active && !status.nodes[node].ready);
      expect({ unready, needs: status.needs }, `${await told()}\n${JSON.stringify(status)}`).toEqual({
        unready: [],
        needs: [],
      });
      expect(status.active).not.toBeNull();
      expect(await client.isReplicatedTo(hosts)).toBe(true);
      return status;
    }, 90_000);
    return active;
  }

  client.startWriting({ hosts: [group.address] });
  expect(await untilWhole()).toBe('a');
  return {
    rig,
    group,
    cloud,
    client,
    told,
    until,
    untilWhole,
    status: () => group.status(),
    machine: (node) => rig.node(GROUP, node),
    /** Where the local cloud has installed the node's server. */
    directory: (node) => join(dirname(cloud.sharedDirectory), String(NODES.indexOf(node))),
    /** Resolves with the node that acknowledges the next write. */
    writer: async () => NODES[hosts.indexOf((await client.nextReceipt()).node.replace(/:\d+$/, ''))],
    async operate(...args) {
      const { code, stdout, stderr } = await understudy(cloud.env, ...args, '--yes');
      expect(code, stdout + stderr).toBe(0);
    },
  };
}

export async function startPostgres(options = {}, settings = {}) {
  const db = await startDatabase('postgres', options, settings);
  const sql = async (node, ...commands) => {
    const words = commands.map((command) => `-c ${quote(command)}`).join(' ');
    const psql = `setpriv --reuid postgres psql -XAtq -v ON_ERROR_STOP=1 -h ${db.directory(node)} -U postgres -d app`;
    return (await db.machine(node).run(`${psql} ${words}`, { cwd: '/' })).trim();
  };
  const synchronous = async () =>
    Object.entries((await db.status()).nodes).find(([, node]) => node.synchronous)?.[0];
  return { ...db, sql, synchronous };
}

/** Holds every stop of an instance back, as in a zone that EC2 cannot reach. Returns what lets them go. */
export function holdStops(cloud) {
  let allow;
  const allowed = new Promise((resolve) => (allow = resolve));
  cloud.calls.intercept(async (call, proceed) => {
    if (call.action === 'StopInstances' && !call.input.DryRun) await allowed;
    return proceed();
  });
  return allow;
}
