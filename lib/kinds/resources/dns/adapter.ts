/** Route 53's client is slow to load, so nothing here loads it until a group has a name. */
import type { Clock } from '../../../base/time.ts';
import type { AddressAdapter, Mover } from '../common/adapter.ts';
import type { DnsSpec } from './definition.ts';

export type LoadDns = (clock: Clock) => Promise<Mover<DnsSpec>>;

export const importDns: LoadDns = async (clock) => new (await import('./route53.ts')).Dns(clock);

export const dnsAdapter: AddressAdapter<DnsSpec> = {
  mover: ({ loadDns }) => loadDns(),
  idCheck: {
    form: /^Z/,
    check: async (account, ids) => (await import('./route53.ts')).checkHostedZones(account, ids),
  },
};
