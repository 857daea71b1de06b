import type { AddressConfig } from '../core/address-spec.ts';

/** Where clients find the active node. */
export class Address {
  /** An Elastic IP. Understudy associates it, so no template may. */
  static elasticIp(allocationId: string): Address {
    return new Address({ elasticIp: allocationId });
  }

  /** @internal */
  readonly _config: AddressConfig;

  private constructor(config: AddressConfig) {
    this._config = config;
  }
}
