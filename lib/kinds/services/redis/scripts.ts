import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { source } from '../../../guard/shell.ts';
import { databaseScripts } from '../common/database-scripts.ts';
import type { Redis } from './definition.ts';

const FILES = ['server', 'roles', 'checks'].map((name) => `redis/${name}.sh`);

export function redisScripts({ port, configFile, unit }: Redis): ServiceScripts {
  return {
    ...databaseScripts('redis', FILES, { port, config: configFile, unit }),
    local: { script: source('kinds/services/redis/local.sh'), variables: () => ({}) },
  };
}
