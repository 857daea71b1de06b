// Lets `npm start` and `npm test` work on a fresh clone. `npm ci` builds as well.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

execSync(existsSync('node_modules') ? 'npm run --silent build' : 'npm ci --include=dev', {
  stdio: 'inherit',
});
