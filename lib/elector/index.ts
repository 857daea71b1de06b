export type { GroupOptions } from './connect.ts';
export { Elector } from './elector.ts';
export { MemoryTable } from './memory-table.ts';
export type { ElectorOptions, Leadership, Role } from './options.ts';
export { ELECTOR_ACTIONS, electorPartitions } from './partitions.ts';
export type { Leader } from './seat.ts';
export { type State, StateStore } from './state/state-store.ts';
export { type Authority, FencedError } from './state/tenure.ts';
