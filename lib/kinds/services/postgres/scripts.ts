import { join } from 'node:path';
import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { source } from '../../../guard/shell.ts';
import { databaseScripts } from '../common/database-scripts.ts';
import type { Postgres } from './definition.ts';

const FILES = ['server', 'roles', 'standby', 'rejoin', 'checks'].map((name) => `postgres/${name}.sh`);

export function postgresScripts({
  port,
  synchronous,
  dataDirectory,
  unit,
  replicationUser,
}: Postgres): ServiceScripts {
  return {
    ...databaseScripts('pg', FILES, { port, synchronous, data: dataDirectory, unit, user: replicationUser }),
    local: {
      script: source('kinds/services/postgres/local.sh'),
      variables: (directory) => ({ PGDATA: join(directory, 'main'), PGPASSFILE: join(directory, 'pgpass') }),
    },
  };
}
