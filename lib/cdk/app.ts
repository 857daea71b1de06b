import { App } from 'aws-cdk-lib';
import { UsageError } from '../base/errors.ts';
import { loadConfig } from '../config/load.ts';
import { ConfigStack } from './config-stack.ts';
import { PropsError } from './validation.ts';

/** Synthesizes understudy.yaml, or the file named by `-c config=FILE`. Returns the exit code. */
export function synthesize(): number {
  const app = new App({ autoSynth: false });
  try {
    new ConfigStack(app, loadConfig(String(app.node.tryGetContext('config') ?? 'understudy.yaml')));
    app.synth();
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof PropsError)) throw error;
    console.error(error.message);
    return 2;
  }
  return 0;
}
