import type { Estimate, Item } from '../core/cost.ts';

const PARTS: Record<string, Item[]> = {
  Lambda: ['lambdaGbSeconds', 'lambdaInvocations', 'scheduleTicks'],
  DynamoDB: ['tableWriteUnits', 'tableReadUnits'],
  CloudWatch: ['logBytes', 'metrics', 'alarms', 'dashboards'],
};

const money = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
const thousands = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2 });

export function costInWords({ dollars, items, network }: Estimate): string[] {
  const parts = Object.entries(PARTS).map(
    ([name, own]) => `${name} ${money.format(own.reduce((sum, item) => sum + items[item].dollars, 0))}`,
  );
  return [
    `About ${money.format(dollars)} a month at us-east-1's list prices: ${parts.join(', ')}.`,
    `Apart from that: ${money.format(network.endpoints)} for the endpoints in createEndpoints, ` +
      `and roughly ${money.format(network.crossZoneProbes)} for probes that cross zones.`,
    `Its calls make about ${thousands.format(items.cloudTrailEvents.quantity)} CloudTrail events a month, ` +
      'which cost money only in a second trail or under GuardDuty.',
  ];
}
