import { SECOND } from '../../../lib/base/time.ts';
import { followerDocument } from '../../../lib/spec/document.ts';
import type { World } from './world.ts';

export const FOLLOWERS = { tag: { key: 'role', value: 'worker' }, hostname: 'head' };
export const FOLLOWER_DOCUMENT = 'followers';
export const FOLLOWER_CONTENT = followerDocument(FOLLOWERS);

/** A worker that keeps the guard's order of epochs. test/sim/scenarios/followers.test.ts holds the real script to that. */
export class Follower {
  readonly instanceId: string;
  agentReachable = true;
  isBroken = false;
  epoch = 0;
  ip = '';
  readonly #world: World;

  constructor(world: World, serial: number) {
    this.#world = world;
    const instanceId = (this.instanceId = `i-f${String(serial).padStart(7, '0')}`);
    const privateIp = `10.9.${serial >> 8}.${serial & 255}`;
    const interfaces = [{ interfaceId: `eni-${instanceId}`, privateIp, groups: [] }];
    world.cloud.ec2.fleet.add({ instanceId, zone: 'east', interfaces, tags: { role: 'worker' } });
  }

  runDocument({ parameters: { epoch, activeIp, deadline } }) {
    const isLate = this.#world.time.wallTime() > deadline * SECOND;
    const refusal = Number(epoch) < this.epoch ? 'stale' : isLate && 'expired';
    if (!refusal) Object.assign(this, { epoch: Number(epoch), ip: activeIp });
    const outcome = refusal || (this.isBroken ? 'failed' : 'done');
    const stdout = `understudy/1 ${outcome} epoch=${this.epoch} boot=b time=1${this.isBroken ? ' detail=no agent' : ''}\n`;
    return Promise.resolve({ exitCode: Number(outcome !== 'done'), stdout, stderr: '' });
  }
}
