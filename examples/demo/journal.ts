import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Term {
  node: string;
  epoch: number;
}

/**
 * Who acted as active, in order, by the nodes' own record: an active appends to the shared journal every
 * 10 ms, with or without clients. The controller has no part in it.
 */
export function readTerms(sharedDirectory: string): Term[] {
  return readFileSync(join(sharedDirectory, 'ledger.journal'), 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line) as Term)
    .filter((line, index, lines) => !sameTerm(line, lines[index - 1]))
    .map(({ node, epoch }) => ({ node, epoch }));
}

/** The terms that wrote after a later one had begun. Each shows two actives at once. */
export function overlaps(terms: Term[]): Term[] {
  return terms.filter(({ epoch }, index) => epoch <= (terms[index - 1]?.epoch ?? -1));
}

function sameTerm(one: Term, other: Term | undefined): boolean {
  return one.node === other?.node && one.epoch === other.epoch;
}
