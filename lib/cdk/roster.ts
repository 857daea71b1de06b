import { Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { z } from 'zod';
import { name } from '../core/fields.ts';
import { conflictsBetween } from '../core/spec-rules.ts';
import { type GroupSpec, groupSchema } from '../core/spec.ts';
import { checked, PropsError, standIn } from './validation.ts';

/** Where a value may be a token, and what is checked in its place. */
const TOKEN_PLACES: [path: RegExp, kind: Parameters<typeof standIn>[0]][] = [
  [/^nodes\..*\.instanceId$/, 'i'],
  [/^addresses\.\d+\.elasticIp$/, 'eipalloc'],
  [/^addresses\.\d+\.route\.routeTableIds\.\d+$/, 'rtb'],
  [/^addresses\.\d+\.dns\.hostedZoneId$/, 'zone'],
  [/^addresses\.\d+\.(privateIp$|via\.)/, 'ip'],
];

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
    const spec = checked(scope, groupSchema, this.#withoutTokens(scope, JSON.parse(JSON.stringify(config))));
    const conflicts = conflictsBetween({ ...this.#specs, [group]: spec });
    if (conflicts.length > 0)
      throw new PropsError(
        scope,
        ...conflicts.map(({ path, message }) => `${path.slice(1).join('.')}: ${message}`),
      );
    this.#specs[group] = spec;
    return spec;
  }

  #withoutTokens(scope: Construct, value: unknown, path: string[] = []): unknown {
    if (Token.isUnresolved(value)) return this.#standInFor(scope, value, path);
    const inner = (key: string | number, child: unknown) =>
      this.#withoutTokens(scope, child, [...path, String(key)]);
    if (Array.isArray(value)) return value.map((item, index) => inner(index, item));
    if (!(value instanceof Object)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, inner(key, child)]));
  }

  #standInFor(scope: Construct, token: unknown, path: string[]): string {
    const [, kind] = TOKEN_PLACES.find(([place]) => place.test(path.join('.'))) ?? [];
    if (!kind || typeof token !== 'string') {
      throw new PropsError(
        scope,
        `${path.at(-1)}: only ids may be tokens; give a value that is known at synthesis`,
      );
    }
    const id = this.#standIns.get(token) ?? standIn(kind, this.#standIns.size);
    this.#standIns.set(token, id);
    return id;
  }
}
