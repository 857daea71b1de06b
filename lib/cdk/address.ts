import type { AddressSpec } from '../core/spec.ts';

/** Where clients find the active node. */
export class Address {
  /** An Elastic IP. Understudy associates it, so no template may. */
  static elasticIp(allocationId: string): Address {
    return new Address({ elasticIp: allocationId });
  }

  /** @internal */
  readonly _config: AddressSpec;

  private constructor(config: AddressSpec) {
    this._config = config;
  }
}
