export type { GroupOptions } from './election/connect.ts';
export { Elector } from './elector.ts';
export { MemoryTable } from './memory-table.ts';
export type { ElectorOptions, Leadership, Role } from './election/options.ts';
export { ELECTOR_ACTIONS, electorPartitions } from './election/partitions.ts';
export type { Leader } from './election/lock.ts';
export { type State, StateStore } from './state/state-store.ts';
export { type Authority, FencedError } from './state/ownership.ts';
