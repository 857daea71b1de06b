import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect, vi } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../lib/config/load.ts';
import { quote } from '../../lib/guard/shell.ts';
import { startLocalCloud } from '../../lib/local/index.ts';
import { changesIn, other, understudy } from '../support/end-to-end.ts';
import { DEMO_CONFIG, eventually, pair } from '../support/local-cloud.ts';

export const { name, vpcId, subnetIds } = loadConfig(DEMO_CONFIG);

const PATIENCE = 120_000;
const SERVICE = `node ${quote(fileURLToPath(new URL('verbs-service.js', import.meta.url)))}`;
const FLAG = '"$UNDERSTUDY_SHARED_DIR/$UNDERSTUDY_GROUP-$UNDERSTUDY_NODE.active"';
const logged = (verb, command) =>
  `${command}; echo ${verb} $UNDERSTUDY_NODE >>"$UNDERSTUDY_SHARED_DIR/$UNDERSTUDY_GROUP.log"`;
const probe = (path) => ({ http: { port: 80, path } });

/** Few probes, and no failure from a machine that is merely busy. */
const COMMON = {
  probeEvery: '500ms',
  failAfter: { silent: '30s', hung: '30s' },
  local: { boot: `exec ${SERVICE}` },
};

export const warm = (settings = {}, commands = {}) => ({
  ...COMMON,
  role: probe('/active'),
  service: {
    commands: {
      promote: logged('promote', `: >${FLAG}`),
      demote: logged('demote', `rm -f ${FLAG}`),
      ...commands,
    },
  },
  ...settings,
});

export const cold = (settings = {}) => ({ ...COMMON, service: { systemd: ['app'] }, ...settings });
export const READY = { ready: probe('/ready') };
export const RESTART = { restart: logged('restart', 'systemctl restart app') };

/** One cloud for many groups, each with nodes a (preferred) and b. */
export async function startGroups(settings) {
  const groups = Object.fromEntries(
    Object.entries(settings).map(([group, each], index) => [group, pair(2 * index + 1, each)]),
  );
  const directory = mkdtempSync(join(tmpdir(), 'operations-'));
  const configFile = join(directory, 'understudy.yaml');
  writeFileSync(configFile, stringify({ name, vpcId, subnetIds, groups }));
  const cloud = await startLocalCloud({ configFile });
  const changes = [];
  cloud.calls.intercept((call, proceed) => {
    changes.push(...changesIn([call]));
    return proceed();
  });
  // Each call that overlaps another costs a cold start, so cases share each status and otherwise take turns.
  const [oneAtATime, fewAtATime] = [limitedTo(1), limitedTo(4)];
  let restUntil = 0;
  // Looking gets a third of the time at most, so that on a busy machine it does not starve the cloud.
  const admin = (call) =>
    oneAtATime(async () => {
      await delay(Math.max(0, restUntil - performance.now()));
      const startedAt = performance.now();
      const result = await cloud.stack.admin(call);
      restUntil = performance.now() + Math.min(2 * (performance.now() - startedAt), 3000);
      return result;
    });
  let look;
  const status = () =>
    (look ??= delay(400)
      .then(() => admin({ call: 'status' }))
      .finally(() => (look = undefined)));
  const site = { cloud, changes, admin, status, fewAtATime };
  return {
    cloud,
    group: (group) => handleOn(site, group, groups[group]),
    async close() {
      await cloud.close();
      rmSync(directory, { recursive: true });
    },
  };
}

function limitedTo(count) {
  const running = new Set<Promise<unknown>>();
  return async (work) => {
    while (running.size >= count) await Promise.race(running);
    const result = work();
    const turn = Promise.allSettled([result]).then(() => running.delete(turn));
    running.add(turn);
    return result;
  };
}

function handleOn({ cloud, changes, admin, fewAtATime, ...site }, group, { nodes, addresses }) {
  const status = async () => (await site.status()).groups[group];
  const flag = (node, which) => join(cloud.sharedDirectory, `${group}-${node}.${which}`);
  const log = join(cloud.sharedDirectory, `${group}.log`);
  const ids = [...Object.values(nodes).map(({ instanceId }) => instanceId), addresses[0].elasticIp];
  const history = async () => (await admin({ call: 'history', group })).events.map(({ reason }) => reason);
  const until = (expected) =>
    eventually(async () => {
      const current = await status();
      expect(current, current.reason).toMatchObject(expected);
    }, PATIENCE);

  /** Runs the built CLI on this group: `drain b` is `understudy drain GROUP b --yes`. */
  const cli = (line, env = {}) => {
    const [verb, ...rest] = line.split(' ');
    return fewAtATime(() => understudy({ ...cloud.env, USER: 'kim', ...env }, verb, group, ...rest, '--yes'));
  };
  const exits = (code) => async (line, env) => {
    const { stdout, stderr, code: actual } = await cli(line, env);
    expect(actual, `${line}\n${stdout}${stderr}`).toBe(code);
    return stdout.replaceAll(/\s+/g, ' ').trim();
  };

  return {
    cli,
    succeeds: exits(0),
    fails: exits(1),
    status,
    until,
    history,
    untilSteady: (active) => until({ active, takeover: null, nodes: { [other(active)]: { ready: true } } }),
    untilTold: (words) =>
      vi.waitFor(async () => expect((await history()).join('\n')).toMatch(words), {
        timeout: PATIENCE,
        interval: 500,
      }),
    fault: (node, fault) => cloud.fault(group, node, fault),
    instance: (node) => cloud.model.ec2.fleet.instance(nodes[node].instanceId),
    set: (node, which) => writeFileSync(flag(node, which), ''),
    unset: (node, which) => rmSync(flag(node, which)),
    actives: () => ['a', 'b'].filter((node) => existsSync(flag(node, 'active'))),
    /** The service's commands as the nodes ran them. */
    commands: () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n').join(', ') : ''),
    changes: () =>
      changes.filter(({ input }) => ids.some((id) => JSON.stringify(input).includes(id.slice(-17)))),
    /** As someone who has logged in to the node. */
    shell(node, command) {
      cloud.model.ssm.documents.set(group, {
        parameters: { group: { allowedPattern: '.*' } },
        mainSteps: [{ inputs: { timeoutSeconds: '30', runCommand: [command] } }],
      });
      const request = { DocumentName: group, InstanceIds: [nodes[node].instanceId] };
      cloud.model.call('ssm', 'SendCommand', { ...request, Parameters: { group: [group] } });
    },
  };
}
