import type * as sdk from '@aws-sdk/client-dynamodb';
import { AwsError } from '../../../lib/local/model/errors.ts';
import type { Key } from '../../../lib/store/store.ts';
import { SPECS } from '../../../lib/store/table.ts';

type Attributes = Record<string, sdk.AttributeValue>;
export type Backup = Map<string, Map<string, Attributes>>;

const PAGE = 25;
const MAX_ITEM_BYTES = 400 * 1024;

/** DynamoDB, as far as the store uses it. Anything else is an error, so that it cannot pass unmodelled. */
export class TableModel {
  /** False while it is being restored. */
  exists = true;
  #partitions: Backup = new Map();
  generation = 0;

  backup(): Backup {
    return new Map([...this.#partitions].map(([pk, items]) => [pk, new Map(items)]));
  }

  restore(backup: Backup): void {
    this.#partitions = backup;
    this.generation++;
    this.exists = true;
  }

  /** An item's body, read by no API call. */
  peek({ partition, sort }: Key): string | undefined {
    return this.#partitions.get(partition)?.get(sort)?.body?.S;
  }

  call(action: string, input: object): object {
    if (!this.exists) throw new AwsError('ResourceNotFoundException', 'Requested resource not found');
    switch (action) {
      case 'DescribeTable':
        return { Table: { TableId: `table-${this.generation}` } };
      case 'GetItem':
        return this.#get(input as sdk.GetItemInput);
      case 'Query':
        return this.#query(input as sdk.QueryInput);
      case 'PutItem':
        return this.#put(input as sdk.PutItemInput);
      case 'DeleteItem':
        return this.#delete(input as sdk.DeleteItemInput);
      default:
        throw new Error(`The simulated table has no ${action}`);
    }
  }

  #get({ Key = {}, ConsistentRead }: sdk.GetItemInput) {
    if (!ConsistentRead) throw new Error('The simulated table has no inconsistent reads');
    return { Item: this.#partition(Key.pk).get(Key.sk?.S ?? '') };
  }

  #query(input: sdk.QueryInput) {
    if (input.IndexName) return this.#directory(input.ExpressionAttributeValues?.[':name']?.S ?? '');
    if (!input.ConsistentRead) throw new Error('The simulated table has no inconsistent reads');
    const partition = this.#partition(input.ExpressionAttributeValues?.[':partition']);
    const after = input.ExclusiveStartKey?.sk?.S;
    let keys = [...partition.keys()].sort();
    if (!input.ScanIndexForward) keys.reverse();
    if (after !== undefined)
      keys = keys.filter((key) => (input.ScanIndexForward ? key > after : key < after));
    const size = Math.min(input.Limit ?? PAGE, PAGE);
    const Items = keys.slice(0, size).map((key) => partition.get(key));
    return {
      Items: input.FilterExpression ? Items.filter((item) => !item?.directory) : Items,
      LastEvaluatedKey: Items.length === size ? Items.at(-1) : undefined,
    };
  }

  /** Only specs are ever in one here. */
  #directory(name: string) {
    const specs = [...(this.#partitions.get(SPECS)?.values() ?? [])];
    return { Items: specs.filter(({ directory }) => directory?.S === name) };
  }

  #put({ Item = {}, ...condition }: sdk.PutItemInput) {
    if ((Item.body?.S?.length ?? 0) > MAX_ITEM_BYTES) {
      throw new AwsError('ValidationException', 'Item size has exceeded the maximum allowed size');
    }
    this.#checked(Item, condition).set(Item.sk?.S ?? '', Item);
    return {};
  }

  #delete({ Key = {}, ...condition }: sdk.DeleteItemInput) {
    this.#checked(Key, condition).delete(Key.sk?.S ?? '');
    return {};
  }

  #checked({ pk, sk }: Attributes, condition: Omit<sdk.PutItemInput, 'Item'>) {
    const partition = this.#partition(pk);
    const expected = condition.ExpressionAttributeValues?.[':expected']?.S;
    if (condition.ConditionExpression && partition.get(sk?.S ?? '')?.writeId?.S !== expected) {
      throw new AwsError('ConditionalCheckFailedException', 'The conditional request failed');
    }
    return partition;
  }

  #partition(pk: sdk.AttributeValue | undefined) {
    const name = pk?.S ?? '';
    let partition = this.#partitions.get(name);
    if (!partition) this.#partitions.set(name, (partition = new Map()));
    return partition;
  }
}
