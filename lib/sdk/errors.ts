import { isThrottlingError } from '@smithy/core/retry';
import { asError, CloudError, type FailureKind } from '../base/errors.ts';

/** Whether a call only reads, or changes something and so may land although it failed. */
export type Effect = 'read' | 'change';

/** The fields of the SDK's exceptions, and of Node's network errors, that tell them apart. */
interface Thrown extends Error {
  cause?: Error;
  code?: string;
  syscall?: string;
  errors?: Thrown[];
  $metadata?: { httpStatusCode?: number };
}

/** The codes whose HTTP status misleads. */
const KINDS: Record<string, FailureKind> = {
  // SSM gives this when the node's agent is offline. EC2's similar code is spelt `InvalidInstanceID`.
  InvalidInstanceId: 'unanswered',
  // EC2 answers these with a 500, having started nothing.
  InsufficientHostCapacity: 'rejected',
  InsufficientInstanceCapacity: 'rejected',
  // Another writer was in the way for a moment.
  ReplicatedWriteConflictException: 'unavailable',
  TransactionConflictException: 'unavailable',
};
/** After a timeout in the server, the change may have been made, even though the status is 400. */
const TIMEOUTS = ['RequestTimeout', 'RequestTimeoutException'];
const DENIALS = ['UnauthorizedOperation', 'AccessDenied', 'AccessDeniedException'];

/** Turns whatever the SDK threw into a CloudError. */
export function classify(action: string, effect: Effect, thrown: unknown): CloudError {
  const error = asError(thrown) as Thrown;
  const label = error.code ?? error.name;
  const detail = error.message === '' ? label : `${label}: ${error.message}`;
  return new CloudError(kindOf(error, effect), `${action} failed (${detail})`, {
    cause: error,
    isThrottled: isThrottlingError(error),
  });
}

/** The error code with which AWS answered a failed call. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof CloudError && error.cause instanceof Error ? error.cause.name : undefined;
}

export function hasCode(error: unknown, code: string): boolean {
  return codeOf(error) === code;
}

export function isDenial(error: unknown): boolean {
  return DENIALS.some((code) => hasCode(error, code));
}

export function isRejection(error: unknown): error is CloudError & { kind: 'rejected' } {
  return error instanceof CloudError && error.kind === 'rejected';
}

function kindOf(error: Thrown, effect: Effect): FailureKind {
  const status = error.$metadata?.httpStatusCode ?? 0;
  if (isThrottlingError(error) || neverLeft(error)) return 'unavailable';
  const known = KINDS[error.name];
  if (known) return known;
  if (status >= 400 && status < 500 && status !== 408 && !TIMEOUTS.includes(error.name)) return 'rejected';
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
