import { verdictOf } from '../failover/state/view.ts';
import type { GroupSituation } from '../spec/deployment.ts';

/** A group in Hadoop's own terms, for `understudy haadmin`. */
export interface HadoopStatus {
  kind: 'hdfs' | 'yarn';
  nameservice?: string;
  /** Keyed by Understudy's name for each node. */
  nodes: Record<string, HadoopNodeStatus>;
}

export interface HadoopNodeStatus {
  id: string;
  address: string;
  /** What the daemon itself says, whatever is on record. Null while the watchers agree on no answer. */
  state: 'active' | 'standby' | 'observer' | 'initializing' | null;
}

export function hadoopStatus(situation: GroupSituation): HadoopStatus | undefined {
  const { spec, hosts } = situation.group;
  const { hdfs, yarn } = spec.service ?? {};
  const service = hdfs ?? yarn;
  if (!service) return undefined;
  const nodes = Object.entries(hosts).map(([node, { privateIp }]): [string, HadoopNodeStatus] => {
    const { role, aside } = verdictOf(situation, node);
    const address = `${service.hosts?.[node] ?? privateIp}:${service.port}`;
    const state = role === 'standby' ? (aside ?? role) : (role ?? null);
    return [node, { id: service.ids?.[node] ?? node, address, state }];
  });
  return { kind: hdfs ? 'hdfs' : 'yarn', nameservice: hdfs?.nameservice, nodes: Object.fromEntries(nodes) };
}
