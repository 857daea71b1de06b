/** Wrong usage or configuration. Any other error exits 1. */
export class UsageError extends Error {
  readonly exitCode = 2;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The controller gave no answer this time. Asking again may work, and a request may have landed. */
export class UnavailableError extends Error {}
