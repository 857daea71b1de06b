import { keepalived } from './contenders/keepalived.ts';
import { pacemaker } from './contenders/pacemaker.ts';
import {
  modelled,
  thresholdMs,
  TUNING,
  understudy,
  WITH_IMPATIENT_ROLES,
  WITH_ROLES,
  WITHOUT_ROLES,
} from './contenders/understudy.ts';
import { DATABASE_ROWS } from './databases/rows.ts';
import { HDFS_ROWS } from './hdfs/rows.ts';
import { HALF, type Row } from './row.ts';

const KEEPALIVED = keepalived();
const PACEMAKER = pacemaker();
const PLAIN = {
  ours: understudy(WITHOUT_ROLES),
  modelled: modelled(WITHOUT_ROLES),
  peers: [KEEPALIVED],
  target: HALF,
};
const ROLES = {
  ours: understudy(WITH_ROLES),
  modelled: modelled(WITH_ROLES),
  peers: [PACEMAKER],
  target: HALF,
};
const BOTH_PEERS = { peers: [KEEPALIVED, PACEMAKER] };

const target = { thresholdMs, beyondMs: 100 };
const TUNED_PLAIN = {
  ours: understudy({ ...WITHOUT_ROLES, ...TUNING }),
  peers: [keepalived({ thresholdMs })],
  target,
};
const TUNED_ROLES = {
  ours: understudy({ ...WITH_IMPATIENT_ROLES, ...TUNING, waitBefore: { stop: `${thresholdMs}ms` } }),
  peers: [pacemaker({ thresholdMs })],
  target,
};

export const ROWS: Row[] = [
  { id: 'crash-plain', title: 'Crash, no roles', fault: 'crash', ...PLAIN },
  { id: 'crash-roles', title: 'Crash, roles', fault: 'crash', ...ROLES, ...BOTH_PEERS },
  { id: 'lost-plain', title: 'Host lost, no roles', fault: 'host-loss', ...PLAIN },
  { id: 'lost-roles', title: 'Host lost, roles', fault: 'host-loss', ...ROLES },
  { id: 'freeze-plain', title: 'Freeze, no roles', fault: 'freeze', ...PLAIN },
  { id: 'freeze-roles', title: 'Freeze, roles', fault: 'freeze', ...ROLES },
  {
    id: 'switchover-roles',
    title: 'Switchover, roles',
    fault: 'switchover',
    ...ROLES,
    ...BOTH_PEERS,
    alone: true,
  },
  // It has no target: with two holders of the address for a moment, the gap is the client's own 10 ms.
  {
    id: 'switchover-plain',
    title: 'Switchover, no roles',
    fault: 'switchover',
    ...PLAIN,
    peers: [keepalived({ overlap: true })],
    target: undefined,
  },
  { id: 'tuned-lost-plain', title: 'Tuned to 1 s: host lost, no roles', fault: 'host-loss', ...TUNED_PLAIN },
  { id: 'tuned-lost-roles', title: 'Tuned to 1 s: host lost, roles', fault: 'host-loss', ...TUNED_ROLES },
  { id: 'tuned-freeze-plain', title: 'Tuned to 1 s: freeze, no roles', fault: 'freeze', ...TUNED_PLAIN },
  { id: 'tuned-freeze-roles', title: 'Tuned to 1 s: freeze, roles', fault: 'freeze', ...TUNED_ROLES },
  ...HDFS_ROWS,
  ...DATABASE_ROWS,
];
