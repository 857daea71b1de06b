import type { Script } from './guard.ts';
import { ServiceModel, type ServiceTraits, type Surroundings } from './service.ts';

export const MEMBERS = ['one', 'two', 'three'];

/** A service set. It acts as active while any member runs, and works while all do. */
export class SetModel extends ServiceModel {
  /** When each running member opens its port. */
  readonly running = new Map<string, number>();
  /** Every start of a member, in order, with whether those before it were up. */
  readonly starts: { member: string; isInTurn: boolean }[] = [];
  readonly #traits: ServiceTraits;
  readonly #around: Surroundings;
  #starting: string | undefined;

  constructor(traits: ServiceTraits, around: Surroundings) {
    super({ ...traits, kind: 'systemd', scripts: ['restart'] }, around);
    this.#traits = traits;
    this.#around = around;
  }

  override get works(): boolean {
    return super.works && MEMBERS.every((member) => this.#isUp(member));
  }

  override answer(path: string | undefined) {
    return this.#isUp(path?.split('/').at(-1) ?? '') ? super.answer(path) : 'refused';
  }

  override become(state: ServiceModel['state'], why: string): void {
    const member = this.#starting;
    if (state !== 'active') this.running.clear();
    else if (member !== undefined && !this.running.has(member)) {
      const isInTurn = MEMBERS.slice(0, MEMBERS.indexOf(member)).every((one) => this.#isUp(one));
      this.starts.push({ member, isInTurn });
      this.running.set(member, this.#around.clock().now() + this.#traits.promoteMs / MEMBERS.length);
    }
    super.become(state, why);
  }

  override runAsActive(why: string, members = MEMBERS): void {
    this.#starting = undefined;
    for (const member of members) this.running.set(member, 0);
    super.runAsActive(why);
  }

  end(member: string, why: string): void {
    if (!this.running.delete(member)) return;
    if (this.running.size === 0) this.become('down', why);
    else this.#around.changed(`loses ${member} (${why})`);
  }

  override start(script: Script, epoch: number, exit: (status: number) => void, _seat = '', members = '') {
    if (script === 'promote') this.#starting = members;
    if (script !== 'restart') return super.start(script, epoch, exit);
    return this.#around.clock().after(50, () => {
      for (const member of members.split(',')) {
        if (this.#isUp(member) && this.works) this.#around.obeying(script, epoch);
        this.end(member, script);
      }
      exit(0);
    });
  }

  #isUp(member: string): boolean {
    return this.#around.clock().now() >= (this.running.get(member) ?? Infinity);
  }
}
