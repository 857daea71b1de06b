import { type Clock, SECOND } from '../../../lib/base/time.ts';
import { AwsError } from '../../../lib/local/model/errors.ts';
import type { Dice } from './dice.ts';
import type { VirtualTime } from './time.ts';

export type Service = 'table' | 'ec2' | 'ssm' | 'route53';

/** What goes wrong with calls, as chances for each call. */
export interface Weather {
  /** Unless named, every service and every caller suffers. */
  service?: Service;
  caller?: string;
  /** Such as `StopInstances`. */
  action?: string;
  /** The connection fails, the call is throttled or denied, or the request vanishes. None of these lands. */
  refused?: number;
  throttled?: number;
  denied?: number;
  dropped?: number;
  /** The call lands, and its caller gets a 500, a reset or nothing. */
  replyLost?: number;
  /** The request or its reply is held up, by `lateness` at most. */
  late?: number;
  lateness?: number;
}

const LATENCY: Record<Service, [number, number]> = {
  table: [1, 5],
  ec2: [20, 150],
  ssm: [10, 50],
  route53: [40, 300],
};
const THROTTLING: Record<Service, [code: string, message: string, status: number]> = {
  table: ['ThrottlingException', 'Throughput exceeds the current capacity', 400],
  ec2: ['RequestLimitExceeded', 'Request limit exceeded.', 503],
  ssm: ['ThrottlingException', 'Rate exceeded', 400],
  route53: ['Throttling', 'Rate exceeded', 400],
};
const CLEAR: Weather = {};

const asThrown = (error: AwsError) => Object.assign(error, { $metadata: { httpStatusCode: error.status } });
const networkError = (code: string, syscall: string) => Object.assign(new Error(syscall), { code, syscall });

/** The way from SDK clients to AWS and back. */
export class Link {
  readonly weather = new Set<Weather>();
  /** Requests that are held up and have yet to land. */
  lateRequests = 0;
  /** Told of each call as it is made, whatever then becomes of it. */
  onSend?: (action: string, input: object) => void;
  readonly #time: VirtualTime;
  readonly #dice: Dice;
  readonly #serve: (service: Service, action: string, input: object, caller: string) => object;

  constructor(
    time: VirtualTime,
    dice: Dice,
    serve: (service: Service, action: string, input: object, caller: string) => object,
  ) {
    this.#time = time;
    this.#dice = dice;
    this.#serve = serve;
  }

  /** Stands in for an SDK client. Aborting does not call a request back, so the signal is ignored. */
  client(service: Service, caller: string, clock: Clock) {
    const send = (command: { input: object }) =>
      new Promise((resolve, reject) => {
        const action = command.constructor.name.slice(0, -'Command'.length);
        if (service !== 'table') this.onSend?.(action, command.input);
        const weather = this.#weatherFor(service, caller, action);
        const fail = (error: Error) => clock.after(this.#latency(service, weather), () => reject(error));
        const refusal = this.#refusal(service, weather);
        if (refusal) return void fail(refusal);
        if (this.#dice.chance(weather.dropped ?? 0)) return;
        this.#travel(this.#latency(service, weather), () => {
          const lost = this.#dice.chance(weather.replyLost ?? 0);
          try {
            const output = this.#serve(service, action, command.input, caller);
            if (!lost) clock.after(this.#latency(service, weather), () => resolve(output));
          } catch (error) {
            if (!(error instanceof AwsError)) throw error;
            if (!lost) fail(asThrown(error));
          }
          if (lost && this.#dice.chance(0.7)) fail(this.#lostReply());
        });
      });
    return { send } as never;
  }

  #travel(delayMs: number, land: () => void): void {
    if (delayMs < SECOND) return void this.#time.after(delayMs, land);
    this.lateRequests++;
    this.#time.after(delayMs, () => {
      this.lateRequests--;
      land();
    });
  }

  #weatherFor(service: Service, caller: string, action: string): Weather {
    if (this.weather.size === 0) return CLEAR;
    const applying = [...this.weather].filter(
      (one) =>
        (one.service ?? service) === service &&
        (one.caller ?? caller) === caller &&
        (one.action ?? action) === action,
    );
    return Object.assign({}, ...applying);
  }

  #latency(service: Service, { late = 0, lateness = 10 * SECOND }: Weather): number {
    if (this.#dice.chance(late)) return this.#dice.spread(lateness / 50, lateness);
    return this.#dice.between(LATENCY[service][0], LATENCY[service][1]);
  }

  #refusal(service: Service, { refused = 0, throttled = 0, denied = 0 }: Weather): Error | undefined {
    if (this.#dice.chance(refused)) return networkError('ECONNREFUSED', 'connect');
    if (this.#dice.chance(throttled)) return asThrown(new AwsError(...THROTTLING[service]));
    if (this.#dice.chance(denied)) return asThrown(new AwsError('AccessDeniedException', 'Not authorized'));
    return undefined;
  }

  #lostReply(): Error {
    if (this.#dice.chance(0.5)) return networkError('ECONNRESET', 'read');
    return asThrown(new AwsError('InternalError', 'An internal error has occurred', 500));
  }
}
