/** Values by key, such as `domain-name-servers`. */
type Options = Record<string, string[]>;

const REGIONS_OWN = 'dopt-0';
const AMAZONS = 'AmazonProvidedDNS';

/** The VPCs' DHCP options. Nothing here is an API call. */
export class DhcpOptions {
  readonly sets = new Map<string, Options>([
    [REGIONS_OWN, { 'domain-name': ['ec2.internal'], 'domain-name-servers': [AMAZONS] }],
  ]);
  readonly #byVpc = new Map<string, string>();

  /** Gives a VPC a new set, or none. EC2 calls none `default`, which is not a set's id. */
  associate(vpcId: string, options: Options | undefined): void {
    const id = options ? `dopt-${this.sets.size}` : 'default';
    if (options) this.sets.set(id, options);
    this.#byVpc.set(vpcId, id);
  }

  /** Security groups filter these, and never Amazon's. */
  ownNameServers(vpcId: string): string[] {
    return this.nameServers(vpcId).filter((server) => server !== AMAZONS);
  }

  nameServers(vpcId: string): string[] {
    const values = this.sets.get(this.idOf(vpcId))?.['domain-name-servers'] ?? [AMAZONS];
    return values.flatMap((value) => value.split(/[\s,]+/));
  }

  idOf(vpcId: string): string {
    return this.#byVpc.get(vpcId) ?? REGIONS_OWN;
  }
}
