import type { Context } from 'aws-lambda';
import { awsPorts, lambdaPlatform } from '../lib/aws/ports.ts';
import { warmUp } from '../lib/aws/warm-up.ts';
import { setting } from '../lib/base/environment.ts';
import { runWatcher } from '../lib/watcher/watcher.ts';

const platform = lambdaPlatform(process.env);
const ports = awsPorts(process.env, platform);
const name = setting(process.env, 'UNDERSTUDY_WATCHER');
const shard = Number(process.env.UNDERSTUDY_SHARD ?? 0);
const shards = Number(process.env.UNDERSTUDY_SHARDS ?? 1);

export async function handler(_event: unknown, context: Context): Promise<void> {
  await warmUp(platform);
  return runWatcher(ports, { name, shard, shards, remainingMs: context.getRemainingTimeInMillis() });
}
