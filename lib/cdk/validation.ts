import type { Construct } from 'constructs';
import type { z } from 'zod';
import { check } from '../config/check.ts';

const STAND_INS = /[a-z]+-f0f0f0f0f0f\d{6}/g;

/** A well-formed id to check in place of a token. */
export function standIn(prefix: string, index: number): string {
  return `${prefix}-f0f0f0f0f0f${String(index).padStart(6, '0')}`;
}

/** A mistake in a construct's props. Each line gives the place, the cause and the remedy. */
export class PropsError extends Error {
  constructor(scope: Construct, ...problems: string[]) {
    super(
      problems.map((problem) => `${scope.node.path}: ${problem.replace(STAND_INS, 'that id')}`).join('\n'),
    );
  }
}

/** Parses a value, with the words that understudy.yaml would get for the same mistakes. */
export function checked<Output>(scope: Construct, schema: z.ZodType<Output>, value: unknown): Output {
  const { output, problems } = check(schema, value, { line: 0, value: null, weight: 0 });
  if (output !== undefined) return output;
  throw new PropsError(scope, ...problems.map(({ key, message }) => (key ? `${key}: ${message}` : message)));
}
