import { beforeAll, vi } from 'vitest';
import { INSTALL_TIMEOUT, pythonWith } from '../python-tools/python.ts';
import { createAccount } from './rig/account.ts';
import { startMoto } from './rig/moto.ts';
import { Stack } from './rig/stack.ts';

/** Call it at the top of a file. It returns what gives a test an account of its own, and an empty stack. */
export function withMoto() {
  vi.setConfig({ testTimeout: 400_000 });
  let python;
  beforeAll(async () => {
    python = await pythonWith('moto');
  }, INSTALL_TIMEOUT);
  return async (settings) => {
    const moto = await startMoto(python);
    return { moto, account: await createAccount(moto, settings), stack: await Stack.create(moto) };
  };
}
