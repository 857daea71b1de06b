import { channel } from 'node:diagnostics_channel';
import type { Config } from '../config/load.ts';
import type { Calls } from './endpoint/calls.ts';
import type { CloudModel } from './model/api/cloud.ts';

export const CLOUD_CHANNEL = 'understudy.local-cloud';

export interface Announcement {
  config: Config;
  calls: Calls;
  model: CloudModel;
  quarantineGroupId: string;
}

/** Tells whoever in this process listens on the channel about a cloud, before its first call. */
export function announce(cloud: Announcement): void {
  channel(CLOUD_CHANNEL).publish(cloud);
}
