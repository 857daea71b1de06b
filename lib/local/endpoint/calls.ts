import { setTimeout as delay } from 'node:timers/promises';
import { Recent } from '../../base/recent.ts';

export type Service = 'dynamodb' | 'ec2' | 'ssm' | 'route53' | 'lambda';

export interface Call {
  /** A function's name, or the access key of a caller from outside. */
  caller: string;
  service: Service;
  action: string;
  /** As it was given to the SDK. */
  input: object;
  /** Milliseconds since 1970. */
  at: number;
}

/**
 * Stands between a call and the service. Throw an AwsError to fail it, and wait to hold it. Doing either
 * after `proceed` loses or delays the reply to a call that has landed.
 */
export type Interceptor = (call: Call, proceed: () => Promise<object>) => Promise<object>;

const CALLS_KEPT = 10_000;

/** Every API call passes through here, to be recorded, delayed and, in tests, tampered with. */
export class Calls {
  readonly recent = new Recent<Call>(CALLS_KEPT);
  /** Since the start, by "caller service:action". */
  readonly counts = new Map<string, number>();
  readonly #delayMs: Partial<Record<Service, number>>;
  readonly #interceptors = new Set<Interceptor>();

  constructor(delayMs: Partial<Record<Service, number>> = {}) {
    this.#delayMs = delayMs;
  }

  /** Returns a function that removes it. */
  intercept(interceptor: Interceptor): () => void {
    this.#interceptors.add(interceptor);
    return () => this.#interceptors.delete(interceptor);
  }

  async make(call: Call, perform: () => object | Promise<object>): Promise<object> {
    const key = `${call.caller} ${call.service}:${call.action}`;
    this.counts.set(key, (this.counts.get(key) ?? 0) + 1);
    this.recent.add(call);
    const through = async ([next, ...rest]: Interceptor[]): Promise<object> =>
      next ? next(call, () => through(rest)) : perform();
    const oneWayMs = (this.#delayMs[call.service] ?? 0) / 2;
    if (oneWayMs > 0) await delay(oneWayMs);
    try {
      return await through([...this.#interceptors]);
    } finally {
      if (oneWayMs > 0) await delay(oneWayMs);
    }
  }
}
