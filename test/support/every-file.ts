/** Vitest runs this before each file. Files share a process, so none may leave its pretences to the next. */
import { afterAll, vi } from 'vitest';

afterAll(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  vi.useRealTimers();
});
