/** Values by key, such as `domain-name-servers`. */
type Options = Record<string, string[]>;

const REGIONS_OWN = 'dopt-0';

/** The VPCs' DHCP options. Nothing here is an API call, and no host obeys them. */
export class DhcpOptions {
  readonly sets = new Map<string, Options>([
    [REGIONS_OWN, { 'domain-name': ['ec2.internal'], 'domain-name-servers': ['AmazonProvidedDNS'] }],
  ]);
  readonly #byVpc = new Map<string, string>();

  /** Gives a VPC a new set, or none. EC2 calls none `default`, which is not a set's id. */
  associate(vpcId: string, options: Options | undefined): void {
    const id = options ? `dopt-${this.sets.size}` : 'default';
    if (options) this.sets.set(id, options);
    this.#byVpc.set(vpcId, id);
  }

  idOf(vpcId: string): string {
    return this.#byVpc.get(vpcId) ?? REGIONS_OWN;
  }
}
