// These are kept out of failover/state/lease.ts, so that the CLI's help need not load a schema.
export const DEFAULT_LEASE_MS = 2000;
export const RENEWALS_PER_LEASE = 5;
