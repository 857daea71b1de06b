import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { z } from 'zod';
import { name } from '../core/fields.ts';
import { conflictsBetween } from '../core/spec-rules.ts';
import { type GroupSpec, groupSchema } from '../core/spec.ts';
import { checked, PropsError, standIn } from './validation.ts';

/** The keys whose values may be tokens, and the prefix of their ids. */
const ID_PREFIXES = new Map([
  ['instanceId', 'i'],
  ['elasticIp', 'eipalloc'],
]);

/** A controller's groups, each checked by itself and against the others. */
export class Roster {
  readonly #specs: Record<string, GroupSpec> = {};
  /** Ids by token, so that the schema can judge what is known only at deployment. */
  readonly #standIns = new Map<string, string>();

  /** Returns the group's spec, in which ids that were tokens are stand-ins. */
  admit(scope: Construct, group: string, config: object): GroupSpec {
    checked(scope, z.object({ groupName: name }), { groupName: group });
    if (group in this.#specs) {
      throw new PropsError(scope, `the controller already has a group ${group}; choose another groupName`);
    }
    const spec = checked(scope, groupSchema, this.#withoutTokens(scope, config));
    const conflicts = conflictsBetween({ ...this.#specs, [group]: spec });
    if (conflicts.length > 0)
      throw new PropsError(
        scope,
        ...conflicts.map(({ path, message }) => `${path.slice(1).join('.')}: ${message}`),
      );
    this.#specs[group] = spec;
    return spec;
  }

  #withoutTokens(scope: Construct, config: object): unknown {
    return JSON.parse(JSON.stringify(config), (key, value: unknown) => {
      if (!Token.isUnresolved(value)) return value;
      const prefix = ID_PREFIXES.get(key);
      if (!prefix || typeof value !== 'string') {
        throw new PropsError(
          scope,
          `${key}: only ids may be tokens; give a value that is known at synthesis`,
        );
      }
      const id = this.#standIns.get(value) ?? standIn(prefix, this.#standIns.size);
      this.#standIns.set(value, id);
      return id;
    });
  }
}
