/** The faults of the soak. Each is given the scene, takes effect, and returns what ends it. */
import { randomUUID } from 'node:crypto';
import { AwsError } from '../../../lib/local/model/errors.ts';

const onNode = (fault, whom) => async (scene) => {
  await scene.cloud.fault('ledger', scene[whom], fault);
  return () => scene.cloud.fault('ledger', scene[whom], 'heal');
};

const outage =
  (service, code, status = 500) =>
  (scene) =>
    scene.cloud.calls.intercept((call, proceed) => {
      if (call.service === service) throw new AwsError(code, 'An outage.', status);
      return proceed();
    });

const activeOf = ({ rig, active }) => rig.node('ledger', active);
const watchersOf = ({ rig }) => [rig.watcher('a'), rig.watcher('b')];

/** After these the active may be replaced. */
export const HARMFUL = {
  crash: onNode('crash', 'active'),
  freeze: onNode('freeze', 'active'),
  'host loss': onNode('host-loss', 'active'),
  partition: onNode('partition', 'active'),
  'active cut from the watchers': (scene) => scene.rig.cut(activeOf(scene), watchersOf(scene)),
  'active cut from the watchers and SSM': (scene) =>
    scene.rig.cut(activeOf(scene), [...watchersOf(scene), 'aws']),
  'active cut from the watchers, one way': (scene) =>
    scene.rig.cut(activeOf(scene), watchersOf(scene), { oneWay: true }),
  'host lost with its watcher': async (scene) => {
    const reconnect = await scene.rig.cut(scene.rig.watcher(scene.active), 'everyone');
    const heal = await onNode('host-loss', 'active')(scene);
    return () => Promise.all([heal(), reconnect()]);
  },
  switchover: async ({ cloud }) => {
    const wish = { verb: 'switchover' };
    await cloud.stack.admin({ call: 'request', group: 'ledger', id: randomUUID(), by: 'soak', wish });
    return () => {};
  },
};

/** No one of these is a reason to touch the active. */
export const HARMLESS = {
  'standby crashed': onNode('crash', 'standby'),
  'standby lost': onNode('host-loss', 'standby'),
  'active cut from one watcher': (scene) => scene.rig.cut(activeOf(scene), scene.rig.watcher(scene.watcher)),
  'watcher cut from AWS': ({ rig, watcher }) => rig.cut(rig.watcher(watcher), 'aws'),
  'watcher killed': ({ cloud, watcher }) => {
    cloud.stack.watchers[watcher].kill();
    return () => {};
  },
  'packet loss of 2%': (scene) =>
    scene.rig.cut(activeOf(scene), [...watchersOf(scene), scene.client], { loss: 0.02 }),
  'table outage': outage('dynamodb', 'InternalServerError'),
  'EC2 throttling': outage('ec2', 'RequestLimitExceeded', 503),
  'SSM outage': outage('ssm', 'InternalServerError'),
};
