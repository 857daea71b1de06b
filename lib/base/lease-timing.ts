// Apart from lease.ts, so that the command's help loads no schema.
export const DEFAULT_LEASE_MS = 2000;
export const RENEWALS_PER_LEASE = 5;
