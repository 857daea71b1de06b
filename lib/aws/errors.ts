import { CloudError, type FailureKind } from '../core/cloud.ts';

/** Whether a call only reads, or changes something and so may land although it failed. */
export type Effect = 'read' | 'change';

/** The fields of the SDK's exceptions, and of Node's network errors, that tell them apart. */
interface Thrown extends Error {
  code?: string;
  syscall?: string;
  errors?: Thrown[];
  $metadata?: { httpStatusCode?: number };
}

const THROTTLED = new Set([
  'PriorRequestNotComplete',
  'ProvisionedThroughputExceededException',
  'RequestLimitExceeded',
  'ThrottlingException',
  'Throttling',
]);

/** Turns whatever the SDK threw into a CloudError. */
export function classify(action: string, effect: Effect, thrown: unknown): CloudError {
  const error: Thrown = thrown instanceof Error ? thrown : new Error(String(thrown));
  const label = error.code ?? error.name;
  const detail = error.message === '' ? label : `${label}: ${error.message}`;
  return new CloudError(kindOf(error, effect), `${action} failed (${detail})`, { cause: error });
}

/** Whether AWS answered a failed call with this error code. */
export function hasCode(error: unknown, code: string): boolean {
  return error instanceof CloudError && error.cause instanceof Error && error.cause.name === code;
}

function kindOf(error: Thrown, effect: Effect): FailureKind {
  const status = error.$metadata?.httpStatusCode ?? 0;
  if (THROTTLED.has(error.name) || status === 429 || neverLeft(error)) return 'unavailable';
  // SSM's word for an agent that is away. EC2 spells its own code differently.
  if (error.name === 'InvalidInstanceId') return 'unanswered';
  if (status >= 400 && status < 500 && status !== 408) return 'rejected';
  return effect === 'change' ? 'unknown' : 'unavailable';
}

function neverLeft(error: Thrown): boolean {
  if (error.errors) return error.errors.every(neverLeft);
  return (
    error.syscall === 'connect' ||
    error.syscall === 'getaddrinfo' ||
    error.name === 'CredentialsProviderError' ||
    (error.name === 'TimeoutError' && error.message.includes('did not establish a connection'))
  );
}
