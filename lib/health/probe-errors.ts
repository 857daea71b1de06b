/** Errors that keep probes from working. They are for people to read, and no takeover depends on them. */
import type { ErrorReading, Reading } from './reading.ts';
import type { NodeReport, Verdict } from './report.ts';
import type { NodeReading } from './set-reading.ts';

export const PROBE_NAMES = ['health', 'role', 'ready', 'position'] as const;
export type ProbeName = (typeof PROBE_NAMES)[number];

/** Probes that meet the same error share one entry, since sessions are billed by size. */
export interface ProbeError {
  probes: ProbeName[];
  /** For a service set, the members whose health probes have this error. */
  members?: string[];
  cause?: string;
  text: string;
}

export interface AgreedError extends ProbeError {
  /** False if some watcher gets an answer. */
  everyWatcher: boolean;
}

/** These keep a session within DynamoDB's limit on an item, even if every probe of a shard fails. */
const MAX_TEXT_BYTES = 160;
const MAX_ERRORS = 4;
/** One miss may be the first sign of a crash that the health probe has yet to see. */
const MISSES_TO_REPORT = 2;

/** If the node passes its health probe, each of these readings means that the other probe is not working. */
const MISSES: Partial<Record<Reading['kind'], Pick<ProbeError, 'cause' | 'text'>>> = {
  refused: { cause: 'closed', text: 'the connection is refused, or closed before an answer' },
  silent: { cause: 'blocked', text: 'the connection attempt goes unanswered' },
  hung: { cause: 'slow', text: 'no answer comes in time' },
};
const NO_POSITION = {
  cause: 'position',
  text: 'the answer holds no position (a status other than 2xx, NULL or no row)',
} as const;

/** The errors that one watcher's probes of one node are meeting. */
export class ProbeErrors {
  private readonly failing = new Map<ProbeName, { errors: ProbeError[]; misses: number }>();

  observeHealth(reading: NodeReading): void {
    if (reading.kind === 'yes') return this.forget('health');
    // The node itself is in trouble, which explains any errors of the other probes.
    if (reading.kind !== 'error') return this.failing.clear();
    const errors = reading.errors?.map(([member, own]) => ({ ...errorOf('health', own), members: [member] }));
    // The watcher abstains after a single error, so that error is reported at once.
    this.failing.set('health', { errors: errors ?? [errorOf('health', reading)], misses: MISSES_TO_REPORT });
  }

  observe(probe: Exclude<ProbeName, 'health'>, reading: Reading): void {
    const miss = probe === 'position' && reading.kind === 'no' ? NO_POSITION : MISSES[reading.kind];
    const error = reading.kind === 'error' ? errorOf(probe, reading) : miss && { probes: [probe], ...miss };
    if (!error) return this.forget(probe);
    this.failing.set(probe, { errors: [error], misses: (this.failing.get(probe)?.misses ?? 0) + 1 });
  }

  forget(probe: ProbeName): void {
    this.failing.delete(probe);
  }

  /** The previous invocation's misses count too, so that an error does not vanish at each handover. */
  inherit(errors: ProbeError[] = []): void {
    for (const probe of errors.flatMap(({ probes }) => probes)) {
      const own = this.failing.get(probe);
      if (own) own.misses += MISSES_TO_REPORT;
    }
  }

  report(): ProbeError[] | undefined {
    if (this.failing.size === 0) return undefined;
    const errors = PROBE_NAMES.flatMap((probe) => {
      const own = this.failing.get(probe);
      return own && own.misses >= MISSES_TO_REPORT ? own.errors : [];
    });
    return errors.length > 0 ? merge(errors, ({ text }) => text).slice(0, MAX_ERRORS) : undefined;
  }
}

function errorOf(probe: ProbeName, { cause, detail }: ErrorReading): ProbeError {
  return { probes: [probe], cause, text: brief(detail) };
}

/** The text may come from the node, so it may have any length and any characters. */
function brief(text: string): string {
  const line = text.replaceAll(/[\p{C}\s]+/gu, ' ').trim();
  const { read } = new TextEncoder().encodeInto(line, new Uint8Array(MAX_TEXT_BYTES));
  return read < line.length ? `${line.slice(0, read)}…` : line.replace(/\.$/, '');
}

function merge<Entry extends ProbeError>(errors: Entry[], keyOf: (error: Entry) => string): Entry[] {
  const merged = new Map<string, Entry>();
  for (const error of errors) {
    const { probes = [], members = [] } = merged.get(keyOf(error)) ?? {};
    merged.set(keyOf(error), {
      ...error,
      probes: [...new Set([...probes, ...error.probes])],
      members: error.members && [...members, ...error.members],
    });
  }
  return [...merged.values()];
}

export function errorsOf<Entry extends ProbeError>(said: { errors?: Entry[] }, probe: ProbeName): Entry[] {
  return said.errors?.filter(({ probes }) => probes.includes(probe)) ?? [];
}

/** For each probe, the error of the first watcher that cannot run it. */
export function agreeOnErrors(reports: NodeReport[]): AgreedError[] | undefined {
  if (!reports.some(({ errors }) => errors)) return undefined;
  const errors = PROBE_NAMES.flatMap((probe) => {
    const ofEach = reports.map((report) => errorsOf(report, probe));
    const everyWatcher = reports.every(
      (report) =>
        errorsOf(report, probe).length > 0 || ['unknown', 'pending', 'silent'].includes(report.health),
    );
    const first = ofEach.find(({ length }) => length > 0) ?? [];
    return first.map((error) => ({ ...error, probes: [probe], everyWatcher }));
  });
  return merge(errors, ({ text, everyWatcher }) => `${everyWatcher} ${text}`);
}

/** The errors of the given probes that no watcher can run. The default is the probes that a takeover needs. */
export function brokenProbes(
  { errors = [] }: Verdict,
  among: ProbeName[] = ['health', 'role', 'ready'],
): AgreedError[] {
  return errors.filter(
    ({ everyWatcher, probes }) => everyWatcher && probes.some((one) => among.includes(one)),
  );
}
