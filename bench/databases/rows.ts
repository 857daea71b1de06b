import { TUNING, thresholdMs } from '../contenders/understudy.ts';
import { type AnyFault, HALF, type Row } from '../row.ts';
import { PATRONI, TUNED_PATRONI } from './patroni.ts';
import { SENTINEL, TUNED_SENTINEL } from './sentinel.ts';
import { modelled, understudy } from './understudy.ts';

const FAULTS: [AnyFault, word: string, title: string][] = [
  ['crash', 'crash', 'crash'],
  ['quick-restart', 'restart', 'quick restart'],
  ['freeze', 'freeze', 'freeze'],
  ['host-loss', 'lost', 'host lost'],
  ['partition', 'partition', 'partition'],
  ['switchover', 'switchover', 'switchover'],
];

const ASYNCHRONOUS = { service: { postgres: { synchronous: false } } };
const TUNED = { ...TUNING, waitBefore: { stop: `${thresholdMs}ms` } };

const SETUPS: Omit<Row, 'fault'>[] = [
  {
    id: 'postgres',
    title: 'PostgreSQL',
    ours: understudy('postgres'),
    modelled: modelled('postgres'),
    peers: [PATRONI],
    target: HALF,
    mayLose: 'nothing',
  },
  {
    id: 'postgres-async',
    title: 'Asynchronous PostgreSQL',
    ours: understudy('postgres', ASYNCHRONOUS),
    peers: [PATRONI],
    target: HALF,
    mayLose: 'as-peer',
  },
  {
    id: 'tuned-postgres',
    title: 'Tuned PostgreSQL',
    ours: understudy('postgres', TUNED),
    peers: [TUNED_PATRONI],
    mayLose: 'nothing',
  },
  {
    id: 'redis',
    title: 'Redis',
    ours: understudy('redis'),
    modelled: modelled('redis'),
    peers: [SENTINEL],
    target: HALF,
    mayLose: 'as-peer',
  },
  {
    id: 'tuned-redis',
    title: 'Tuned Redis',
    ours: understudy('redis', TUNED),
    peers: [TUNED_SENTINEL],
    mayLose: 'as-peer',
  },
];

export const DATABASE_ROWS: Row[] = SETUPS.flatMap((setup) =>
  FAULTS.map(([fault, word, title]) => ({
    ...setup,
    id: `${setup.id}-${word}`,
    title: `${setup.title}: ${title}`,
    fault,
    alone: fault === 'switchover' || fault === 'quick-restart',
    mayLose: fault === 'switchover' ? 'nothing' : setup.mayLose,
  })),
);
