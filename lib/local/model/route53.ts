import { isDeepStrictEqual } from 'node:util';
import type * as sdk from '@aws-sdk/client-route-53';
import { Buckets } from './buckets.ts';
import type { Context } from './context.ts';
import { AwsError, required } from './errors.ts';
import type { Machines } from './machines.ts';

type Records = Map<string, sdk.ResourceRecordSet>;

interface Zone {
  name: string;
  records: Records;
  /** What its name servers answer, which follows `records` after a delay. */
  served: Records;
  isChanging: boolean;
}

const PAGE = 300;

/** Route 53. Each API action is the method of its name, and throws AwsError. */
export class Route53Model {
  readonly zones = new Map<string, Zone>();
  readonly #context: Context;
  readonly #machines: Machines;
  readonly #buckets: Buckets;

  constructor(context: Context, machines: Machines) {
    this.#context = context;
    this.#machines = machines;
    this.#buckets = new Buckets(context);
  }

  /** With no name, the zone takes any record. */
  addZone(id: string, name = ''): void {
    this.zones.set(id, { name, records: new Map(), served: new Map(), isChanging: false });
  }

  /** A name's address, as the API has it or as name servers answer. Not an API call. */
  lookUp(zoneId: string, name: string, where: 'records' | 'served'): string | undefined {
    return this.#zone(zoneId)[where].get(keyOf({ Name: name, Type: 'A' }))?.ResourceRecords?.[0]?.Value;
  }

  /** Applies all of the changes or none. Not an API call. */
  apply(zoneId: string, changes: sdk.Change[]): void {
    const zone = this.#zone(zoneId);
    const records = new Map(zone.records);
    for (const change of changes) applyOne(zone, records, change);
    zone.records = records;
    this.#context.after(this.#context.hazards.dnsSync, () => {
      zone.served = zone.records;
      this.#machines.associationChanged?.(zoneId, undefined);
    });
  }

  changeResourceRecordSets(input: sdk.ChangeResourceRecordSetsRequest): sdk.ChangeResourceRecordSetsResponse {
    const zone = this.#admit(input.HostedZoneId);
    if (zone.isChanging) {
      const message = 'The request was rejected because Route 53 was still processing a prior request.';
      throw new AwsError('PriorRequestNotComplete', message);
    }
    const changes = input.ChangeBatch?.Changes ?? [];
    if (changes.length === 0) throw new AwsError('InvalidInput', 'A change batch must hold a change.');
    this.apply(required(input.HostedZoneId, 'HostedZoneId'), changes);
    zone.isChanging = true;
    this.#context.after([0, 50], () => (zone.isChanging = false));
    const SubmittedAt = new Date(this.#context.clock.wallTime());
    return { ChangeInfo: { Id: `/change/C${this.#context.hex(12)}`, Status: 'PENDING', SubmittedAt } };
  }

  getHostedZone({ Id }: sdk.GetHostedZoneRequest): sdk.GetHostedZoneResponse {
    const { name } = this.#admit(Id);
    return { HostedZone: { Id: `/hostedzone/${Id}`, Name: `${name}.`, CallerReference: Id } };
  }

  /** Starts at the given name and runs on through the zone, whether or not that name exists. */
  listResourceRecordSets(input: sdk.ListResourceRecordSetsRequest): sdk.ListResourceRecordSetsResponse {
    const { records } = this.#admit(input.HostedZoneId);
    const { StartRecordName: Name, StartRecordType: Type, StartRecordIdentifier: SetIdentifier } = input;
    if (Type && Name === undefined) throw new AwsError('InvalidInput', 'A type needs a name to start at.');
    const MaxItems = Math.min(input.MaxItems ?? PAGE, PAGE);
    const from = Name === undefined ? '' : keyOf({ Name, Type, SetIdentifier });
    const keys = [...records.keys()].filter((key) => key >= from).sort();
    const listed = keys.flatMap((key) => records.get(key) ?? []);
    const next = listed[MaxItems];
    return {
      ResourceRecordSets: listed.slice(0, MaxItems),
      IsTruncated: next !== undefined,
      NextRecordName: next?.Name,
      NextRecordType: next?.Type,
      NextRecordIdentifier: next?.SetIdentifier,
      MaxItems,
    };
  }

  /** One bucket serves every action, in the whole account. */
  #admit(zoneId: string | undefined): Zone {
    if (!this.#buckets.take('any', [5, 5])) throw new AwsError('Throttling', 'Rate exceeded');
    return this.#zone(required(zoneId, 'HostedZoneId'));
  }

  #zone(id: string): Zone {
    const zone = this.zones.get(id);
    if (!zone) throw new AwsError('NoSuchHostedZone', `No hosted zone found with ID: ${id}`, 404);
    return zone;
  }
}

function applyOne(zone: Zone, records: Records, { Action, ResourceRecordSet }: sdk.Change): void {
  const given = required(ResourceRecordSet, 'ResourceRecordSet');
  const set = { ...given, Name: fullName(given.Name) };
  const refuse = (why: string) => {
    const what = `resource record set [name='${set.Name}', type='${set.Type}']`;
    return new AwsError('InvalidChangeBatch', `[Tried to ${Action?.toLowerCase()} ${what} but ${why}]`);
  };
  const present = records.get(keyOf(set));
  if (zone.name && !`.${set.Name}`.endsWith(`.${zone.name}.`)) throw refuse('it is not in the zone');
  if (Action === 'CREATE' && present) throw refuse('it already exists');
  const clashes = ({ Name, Type }: sdk.ResourceRecordSet) =>
    Name === set.Name && (Type === 'CNAME') !== (set.Type === 'CNAME');
  if (Action !== 'DELETE' && [...records.values()].some(clashes)) throw refuse('a CNAME shares no name');
  if (Action !== 'DELETE') records.set(keyOf(set), set);
  else if (!present) throw refuse('it was not found');
  else if (isDeepStrictEqual(present, set)) records.delete(keyOf(set));
  else throw refuse('the values provided do not match the current values');
}

function fullName(name = ''): string {
  return name.toLowerCase().replace(/\.?$/, '.');
}

/** Sorts as Route 53 lists: by name with its labels reversed, and then by type. */
function keyOf({ Name, Type, SetIdentifier }: Partial<sdk.ResourceRecordSet>): string {
  return `${fullName(Name).split('.').reverse().join('.')}. ${Type ?? ''} ${SetIdentifier ?? ''}`;
}
