import type { Context } from './context.ts';

const VERSIONS_KEPT = 32;

/** A resource as EC2's eventually consistent reads show it: now and then, as it was a while ago. */
export class Eventual<View> {
  readonly #context: Context;
  readonly #first: View;
  #versions: { at: number; view: View }[] = [];

  constructor(context: Context, view: View) {
    this.#context = context;
    this.#first = view;
  }

  publish(view: View): void {
    this.#versions = [...this.#versions, { at: this.#context.clock.now(), view }].slice(-VERSIONS_KEPT);
  }

  read(): View {
    const { clock, hazards } = this.#context;
    const age = this.#context.happens(hazards.staleReadChance) ? this.#context.draw(hazards.staleReadAge) : 0;
    const asOf = clock.now() - age;
    const oldest = this.#versions.length === VERSIONS_KEPT ? this.#versions[0]?.view : undefined;
    return this.#versions.findLast(({ at }) => at <= asOf)?.view ?? oldest ?? this.#first;
  }
}
