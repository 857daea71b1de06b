import { userInfo } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFailed, vi } from 'vitest';
import { loadConfig } from '../../../lib/config/load.ts';
import { instancesFor } from '../../../lib/local/instances.ts';
import { changesIn, watch } from '../../support/end-to-end.ts';
import { eventually, instanceId, writeConfig } from '../../support/local-cloud.ts';
import { deploy, testRig } from '../support.ts';

/** Several JVMs start on a machine that may be busy. */
export const PATIENCE = 300_000;
export const SLOW = { timeout: 6 * PATIENCE };

/** A rig, and what a group's daemons must know before it is deployed: the addresses that its nodes will have. */
export async function prepare(names) {
  const rig = await testRig();
  const directory = join(rig.directory, 'hadoop');
  const nodes = Object.fromEntries(
    names.map((name, index) => [name, { instanceId: instanceId(index + 1), priority: index === 0 ? 2 : 1 }]),
  );
  const draft = { nodes, service: { yarn: {} }, local: { boot: 'true' } };
  const ips = instancesFor(loadConfig(writeConfig({ draft }))).map(({ privateIp }) => privateIp);
  const installation = { user: userInfo().username, binDir: join(directory, 'bin') };
  return { rig, directory, nodes, ips, installation };
}

/** Deploys one group, whose nodes each boot the daemon of their own name. */
export async function deployDaemons(rig, name, daemons, settings) {
  const cases = daemons.map((daemon) => `${daemon.name}) ${daemon.start} ;;`);
  const local = { boot: `case $UNDERSTUDY_NODE in ${cases.join(' ')} esac` };
  const cloud = await deploy(rig, { [name]: { ...settings, local } });
  const { status, history } = watch(cloud, name);
  let story = [];
  onTestFailed(() => console.error(story.map(({ at, reason }) => `${at} ${reason}`).join('\n')));

  async function until(check) {
    const look = async () => {
      story = await history();
      const current = await status();
      check(current);
      return current;
    };
    return vi.waitFor(look, { timeout: PATIENCE, interval: 1000 });
  }
  let requests = 0;
  return {
    cloud,
    history,
    until,
    /** Some node, or this one, is active, and every other could take over. Resolves with the active. */
    async untilSteady(wanted = expect.any(String)) {
      const { active } = await until((current) => {
        expect(current, current.reason).toMatchObject({ active: wanted, takeover: null });
        const unready = Object.entries(current.nodes).filter(([, { ready }]) => !ready);
        expect(
          unready.map(([node]) => node),
          JSON.stringify(current.nodes),
        ).toEqual([current.active]);
      });
      return active;
    },
    async ask(wish) {
      const about = { group: name, id: `request-${++requests}` };
      await cloud.stack.admin({ call: 'request', ...about, by: 'test', wish });
      return eventually(async () => {
        story = await history();
        const progress = await cloud.stack.admin({ call: 'progress', ...about });
        expect(progress.outcome).not.toBe('pending');
        return progress;
      }, PATIENCE);
    },
    hardFences: () =>
      changesIn(cloud.calls.recent.list())
        .map(({ action }) => action)
        .filter((action) => /^(Stop|Modify)/.test(action)),
    /** The guard's actions that were sent since then, but for routine looks. */
    commandsSince: (time) =>
      cloud.calls.recent
        .list()
        .filter(({ at, action }) => at >= time && action === 'SendCommand')
        .map(({ input }) => input.Parameters.action[0])
        .filter((action) => action !== 'inspect'),
  };
}

/** Prints how long after `since` the group's last takeover was settled. */
export async function report(what, since, group, more = '') {
  const { at } = (await group.history()).findLast(({ kind }) => kind === 'settled');
  console.log(`${what}: settled after ${((at - since) / 1000).toFixed(1)} s${more}`);
}
