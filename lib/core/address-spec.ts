import { z } from 'zod';
import { hasHostBits } from './cidr.ts';
import { awsId, distinct, duration, exactlyOne, name } from './fields.ts';
import { SECOND } from './time.ts';

/** All are changed at once, and EC2 takes a burst of 50 changes from the whole account. */
const MAX_ROUTE_TABLES = 32;

const ip = z.ipv4('not an IPv4 address; write one such as 10.0.1.50, with no "/"');

const destination = z
  .string()
  .transform(asRange)
  .pipe(z.cidrv4({ error: 'not an IPv4 address or range; write 192.168.255.10, or 0.0.0.0/0', abort: true }))
  .refine((range) => !hasHostBits(range), 'not the start of its range; for one address, end it in /32');

const route = z.strictObject({
  destination,
  routeTableIds: z
    .array(awsId('rtb', 'a route table id'))
    .min(1)
    .max(MAX_ROUTE_TABLES)
    .superRefine(distinct((id) => id)),
});

const dns = z.strictObject({
  hostedZoneId: z
    .string()
    .regex(/^Z[A-Z0-9]{1,31}$/, 'not a hosted zone id; write "Z" and its capitals and digits'),
  name: z
    .string()
    .max(240)
    .regex(/^(?!\.)(\.?[\w-]{1,63}(?![\w-])){2,}\.?$/, 'not a full name; write one such as db.example.com')
    .transform(recordName),
  ttl: duration('0s', '1h')
    .refine((ms) => ms % SECOND === 0, 'DNS counts in whole seconds; round it')
    .default(5 * SECOND),
});

const kinds = { elasticIp: awsId('eipalloc', 'an Elastic IP allocation id'), privateIp: ip, route, dns };
/** The private address of each node on which an address lands, or whose interface it lands on. */
const via = z.record(name, ip).optional();

export const address = exactlyOne(kinds, { via });

/** Reads an address either as it was written or with its defaults filled in, but not its TTL. */
export const eitherAddress = exactlyOne({ ...kinds, dns: dns.extend({ ttl: z.number().catch(0) }) }, { via });

/** An address as the user wrote it, and with its defaults filled in. */
export type AddressConfig = z.input<typeof address>;
export type AddressSpec = z.output<typeof address>;
export type RouteSpec = z.output<typeof route>;
export type DnsSpec = z.output<typeof dns>;

/** What people call it. */
export function addressName({ elasticIp, privateIp, route, dns }: AddressSpec): string {
  return elasticIp ?? privateIp ?? dns?.name ?? route?.destination ?? '';
}

/** What it takes for itself, so that no other address may. */
export function claimsOf(spec: AddressSpec): string[] {
  const { route, dns } = spec;
  if (route) return route.routeTableIds.map((id) => `${route.destination} in ${id}`);
  return [dns ? `${dns.name} in ${dns.hostedZoneId}` : addressName(spec)];
}

/** The addresses that an instance ignores unless they are configured in it. */
export function guestAddresses(addresses: AddressSpec[]): string[] {
  return addresses.flatMap(
    ({ privateIp, route }) => privateIp ?? /^(.*)\/32$/.exec(route?.destination ?? '')?.[1] ?? [],
  );
}

export function isDefaultRoute({ route }: AddressSpec): boolean {
  return route?.destination === '0.0.0.0/0';
}

export function asRange(ipOrRange: string): string {
  return ipOrRange.includes('/') ? ipOrRange : `${ipOrRange}/32`;
}

/** A name as IAM compares it. */
export function recordName(typed: string): string {
  return typed.toLowerCase().replace(/\.$/, '');
}

/** The TXT record that changes with every move of a name. */
export function markerName(record: string): string {
  return `_understudy.${record}`;
}
