import type { Construct } from 'constructs';
import type { z } from 'zod';
import { check } from '../config/check.ts';
import type { IdForm } from '../kinds/resources/common/kind.ts';

const STAND_INS = /[a-z]+-f0f0f0f0f0f\d{6}|ZF0F0F0F0F0F\d+|\b255\.240\.\d+\.\d+/g;

/** A well-formed id to check in place of a token. */
export function standIn(form: IdForm, index: number): string {
  if (form === 'zone') return `ZF0F0F0F0F0F${index}`;
  if (form === 'ip') return `255.240.${index >> 8}.${index % 256}`;
  return `${form.prefix}-f0f0f0f0f0f${String(index).padStart(6, '0')}`;
}

/** A mistake in a construct's props. Each line gives the place, the cause and the remedy. */
export class PropsError extends Error {
  readonly problems: string[];

  constructor(scope: Construct, ...problems: string[]) {
    super(
      problems.map((problem) => `${scope.node.path}: ${problem.replace(STAND_INS, 'that id')}`).join('\n'),
    );
    this.problems = problems;
  }
}

/** Parses a value, with the words that understudy.yaml would get for the same mistakes. */
export function checked<Output>(scope: Construct, schema: z.ZodType<Output>, value: unknown): Output {
  const { output, problems } = check(schema, value, { line: 0, value: null, weight: 0 });
  if (output !== undefined) return output;
  throw new PropsError(scope, ...problems.map(({ key, message }) => (key ? `${key}: ${message}` : message)));
}
