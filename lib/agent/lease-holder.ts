import type { Claim, Revocation } from '../failover/state/lease.ts';
import type { Instructions } from './instructions.ts';

/** After a stall of its own, an agent asks the table before it stands down. The watchdog is not fed meanwhile. */
const AFTER_STALL_MS = 300;

type Stance = Pick<Claim, 'holding' | 'isEngaged' | 'obeyed'>;

interface Lease {
  epoch: number;
  until: number;
}

/** An order to stand the node down. */
export interface StandDownOrder {
  epoch: number;
  /** The lease that has ended, if any. If set, the node must stand down even if the guard has seen a later epoch. */
  ended?: Lease;
  revocation?: string;
}

/** An agent's decisions. Times are on its monotonic clock. */
export class LeaseHolder {
  /** True when no controller can be relying on the watchdog, even if an earlier agent left it running. */
  isClear = false;
  private readonly leaseMs: number;
  private lease: Lease | undefined;
  private wanted: number | undefined;
  private order: Revocation | undefined;
  private obeyed: string | undefined;
  private isInForce = true;
  private stalledAt = -Infinity;

  constructor(leaseMs: number) {
    this.leaseMs = leaseMs;
  }

  get isHolding(): boolean {
    return this.lease !== undefined;
  }

  /** Whether it has a lease to renew or to take. */
  get isBusy(): boolean {
    return this.isHolding || this.wanted !== undefined;
  }

  /** What to write next. An unwanted lease is first left out of the claim, and only given up after the next read. */
  get stance(): Stance {
    const isClaimed = this.wanted !== undefined || this.order !== undefined;
    return {
      holding: isClaimed ? this.lease?.epoch : undefined,
      isEngaged: this.isInForce || this.isHolding,
      obeyed: this.obeyed,
    };
  }

  isConfirmed(now: number): boolean {
    return this.lease !== undefined && now < this.lease.until;
  }

  /** Takes in a read of the state. `written` is the claim that was stored just before that read, if there was one. */
  learn(
    instructions: Instructions,
    written: { stance: Stance; startedAt: number } | undefined,
    now: number,
  ): void {
    const { revocation, activeIn } = instructions;
    this.isInForce = instructions.isInForce;
    this.wanted = activeIn;
    const isOrdered = this.isHolding || (instructions.isAwaited && revocation?.id !== this.obeyed);
    this.order = isOrdered ? revocation : undefined;
    if (revocation && this.lease) this.lease.until = -Infinity;
    if (revocation || !written) return;

    const until = written.startedAt + this.leaseMs;
    const epoch = activeIn ?? this.lease?.epoch;
    const mayBegin = written.stance.isEngaged && until - now > this.leaseMs / 2;
    if (activeIn === undefined && written.stance.holding === undefined) this.hold(undefined);
    else if (epoch !== undefined && (this.isHolding || mayBegin)) this.hold({ epoch, until });
  }

  noteStall(now: number): void {
    this.stalledAt = now;
  }

  standDownOrder(now: number): StandDownOrder | undefined {
    const { lease, order } = this;
    if (order) return { epoch: order.epoch, ended: lease, revocation: order.id };
    const hasLapsed = lease && now >= Math.max(lease.until, this.stalledAt + AFTER_STALL_MS);
    return hasLapsed ? { epoch: lease.epoch, ended: lease } : undefined;
  }

  stoodDown({ ended, revocation }: StandDownOrder): void {
    // A lease that was confirmed meanwhile may be for a later promotion.
    if (this.lease === ended) this.hold(undefined);
    this.obeyed = revocation ?? this.obeyed;
    if (this.order?.id === revocation) this.order = undefined;
  }

  private hold(lease: Lease | undefined): void {
    this.lease = lease;
    this.isClear = lease === undefined;
  }
}
