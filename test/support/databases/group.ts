/** Three database nodes under Understudy on network hosts, with an operator. */
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { until } from '../../../bench/until.ts';
import { messageOf } from '../../../lib/base/errors.ts';
import type { Operation } from '../../../lib/failover/state/operator.ts';
import type { LocalCloud, LocalCloudOptions } from '../../../lib/local/cloud.ts';
import type { GroupStatus } from '../../../lib/status/api.ts';
import type { Rig } from '../network/rig.ts';
import { DatabaseClient } from './client.ts';
import type { Database } from './drivers.ts';

export const GROUP = 'db';
export const NODES = ['a', 'b', 'c'];
/** A quick restart is a crash after which a supervisor starts the service again at once. */
export const NODE_FAULTS = ['crash', 'quick-restart', 'freeze', 'host-loss', 'partition'] as const;
export type NodeFault = (typeof NODE_FAULTS)[number];

/** `settings` are the group's, and replace its defaults. The client is not yet writing. */
export async function deployDatabase(
  rig: Rig,
  database: Database,
  settings: object = {},
  options: Partial<LocalCloudOptions> = {},
): Promise<DatabaseGroup> {
  const group = {
    nodes: Object.fromEntries(NODES.map((node) => [node, { instanceId: `i-${node.repeat(17)}` }])),
    service: { [database]: {} },
    addresses: [{ elasticIp: `eipalloc-${'e'.repeat(17)}` }],
    // It takes fault after fault, which would otherwise count as flapping.
    flapping: { after: 100, within: '1s' },
    ...settings,
  };
  const configFile = join(rig.directory, 'understudy.yaml');
  const subnetIds = ['subnet-0aaaaaaaaaaaaaaaa', 'subnet-0bbbbbbbbbbbbbbbb'];
  const config = { name: 'databases', vpcId: 'vpc-0123456789abcdef0', subnetIds, groups: { [GROUP]: group } };
  writeFileSync(configFile, stringify(config, { aliasDuplicateObjects: false }));
  const cloud = await rig.startCloud({ configFile, ...options });
  return new DatabaseGroup(rig, cloud, new DatabaseClient(await rig.addHost(), database));
}

export class DatabaseGroup {
  readonly cloud: LocalCloud;
  readonly client: DatabaseClient;
  readonly address: string;
  /** The nodes' own addresses, in the order of NODES. */
  readonly hosts: string[];
  /** How often the operator has had to ask for a rejoin. */
  rejoins = 0;

  constructor(rig: Rig, cloud: LocalCloud, client: DatabaseClient) {
    this.cloud = cloud;
    this.client = client;
    this.address = rig.address(GROUP);
    this.hosts = NODES.map((node) => rig.node(GROUP, node).ip);
  }

  async status(): Promise<GroupStatus> {
    const status = (await this.cloud.stack.admin({ call: 'status', group: GROUP })).groups[GROUP];
    if (!status) throw new Error(`The group ${GROUP} is not deployed.`);
    return status;
  }

  async inject(node: string, fault: NodeFault): Promise<void> {
    await this.cloud.fault(GROUP, node, fault === 'quick-restart' ? 'crash' : fault);
    if (fault === 'quick-restart') await this.heal(node);
  }

  heal(node: string): Promise<void> {
    return this.cloud.fault(GROUP, node, 'heal');
  }

  /** Resolves once it is done, and rejects if it is refused or fails. */
  async request(wish: Operation): Promise<void> {
    const { stack } = this.cloud;
    const request = { group: GROUP, id: randomUUID() };
    await stack.admin({ call: 'request', ...request, by: 'operator', wish });
    const answer = async () => {
      const progress = await stack.admin({ call: 'progress', ...request });
      return progress.outcome !== 'pending' && progress;
    };
    const { outcome, reason } = await until(`the ${wish.verb}`, answer, { everyMs: 250 });
    if (outcome !== 'done') throw new Error(`The ${wish.verb} ended as ${outcome}. ${reason}`);
  }

  /** Rejoins what needs it, and resolves with the active once a standby is ready and writes reach every node. */
  async settle(limitMs?: number): Promise<string> {
    let refusal = '';
    const look = async () => {
      const { active, takeover, needs, nodes, epoch } = await this.status();
      const node = needs.find(({ code }) => code === 'rejoin')?.node;
      if (node !== undefined && !takeover) {
        await this.request({ verb: 'rejoin', node }).then(
          () => this.rejoins++,
          (error: unknown) => (refusal = ` ${messageOf(error)}`),
        );
      }
      const standbys = Object.values(nodes).filter(({ role }) => role !== 'active');
      const isWhole = standbys.every(({ role, health }) => role === 'standby' && health === 'healthy');
      if (takeover || needs.length > 0 || !isWhole || !standbys.some(({ ready }) => ready)) return false;
      return (
        (await this.client.isReplicatedTo(this.hosts)) && (await this.status()).epoch === epoch && active
      );
    };
    try {
      return await until('the group to settle', look, { everyMs: 500, limitMs });
    } catch (cause) {
      throw new Error(`${messageOf(cause)}${refusal} ${JSON.stringify(await this.status())}`, { cause });
    }
  }
}
