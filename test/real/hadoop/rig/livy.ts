import { quote } from '../../../../lib/guard/shell.ts';
import { Site } from './site.ts';

/** Shell text that runs a Livy server on $HOST:$PORT, in the foreground and as the shell's own process. */
export async function livyCommand(directory: string): Promise<string> {
  const site = await Site.create(directory, 'livy');
  const variables = [
    `SPARK_HOME=${quote(site.directory)}`,
    `LIVY_LOG_DIR=${quote(site.path('tmp'))}`,
    'HADOOP_OPTS="-Dlivy.server.host=$HOST -Dlivy.server.port=$PORT"',
  ];
  return `exec env ${variables.join(' ')} ${site.command('livy', site.configure('livy', {}), 'server')}`;
}
