import { synthesize } from '../lib/cdk/app.ts';

process.exitCode = synthesize();
