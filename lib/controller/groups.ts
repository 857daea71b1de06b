import type { Deployment } from '../core/deployment.ts';
import { groupOf } from '../core/lifecycle.ts';
import { neighboursOn } from '../core/neighbours.ts';
import type { Neighbours } from '../core/view.ts';
import { keys, type Stored } from '../election/table.ts';
import { Driver, type Watch } from './driver.ts';

/** The groups that an invocation watches, kept in step with their spec items. */
export class Groups {
  readonly drivers = new Map<string, Driver>();
  /** Groups whose items this watcher cannot read. It abstains on them. */
  readonly unreadable = new Set<string>();
  private readonly watch: Watch;
  private readonly closing: Promise<void>[] = [];
  private sharers = new Map<string, Driver[]>();

  constructor(watch: Watch) {
    this.watch = watch;
  }

  async reloadAll(): Promise<void> {
    const deployments = new Map(
      (await this.watch.table.listDeployments()).map((stored) => [stored.key.sort, stored]),
    );
    const names = new Set([...this.drivers.keys(), ...deployments.keys()]);
    await Promise.all([...names].map((name) => this.apply(name, deployments.get(name))));
  }

  async reload(name: string): Promise<void> {
    this.drivers.get(name)?.refresh();
    await this.apply(name, await this.watch.table.read<Deployment>(keys.spec(name)), false);
  }

  neighbours(group: string, instanceId: string): Neighbours {
    const others = this.sharers.get(instanceId)?.filter((driver) => driver.group.name !== group) ?? [];
    return neighboursOn(
      instanceId,
      others.map((driver) => driver.situation()),
    );
  }

  async close(): Promise<void> {
    await Promise.all([...this.closing, ...[...this.drivers.values()].map((driver) => driver.close())]);
  }

  /** One group's trouble never stops the others. */
  private async apply(
    name: string,
    deployment: Stored<Deployment> | undefined,
    refresh = true,
  ): Promise<void> {
    const driver = this.drivers.get(name);
    if (refresh) driver?.refresh();
    if (deployment?.writeId === driver?.group.version) return;
    try {
      if (deployment) await this.deploy(name, deployment, driver);
      else if (driver) this.retire(name, driver);
      this.unreadable.delete(name);
    } catch (error) {
      this.watch.ports.telemetry.trouble(`Cannot load ${name}`, error);
      this.unreadable.add(name);
    }
    this.sharers = new Map();
    for (const each of this.drivers.values()) {
      for (const { instanceId } of Object.values(each.group.hosts)) {
        this.sharers.set(instanceId, [...(this.sharers.get(instanceId) ?? []), each]);
      }
    }
  }

  private async deploy(
    name: string,
    deployment: Stored<Deployment>,
    driver: Driver | undefined,
  ): Promise<void> {
    const group = groupOf(name, deployment.value, deployment.writeId ?? '');
    if (driver) return driver.redeploy(group);
    const added = new Driver(this.watch, group, await this.watch.table.readState(name));
    this.drivers.set(name, added);
    added.begin();
  }

  private retire(name: string, driver: Driver): void {
    this.drivers.delete(name);
    this.closing.push(driver.close());
  }
}
