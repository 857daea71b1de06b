#!/usr/bin/env node
import { main } from '../lib/cli/main.ts';

// The lock file keeps the SDK on releases that support this Node, so a user has nothing to act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

process.exitCode = await main(process.argv.slice(2), process);
