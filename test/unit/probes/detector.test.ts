import { expect, test } from 'vitest';
import { Detector, isFailure } from '../../../lib/health/detector.ts';

const specOf = (silent) => ({
  probeEvery: 200,
  traits: { standby: 'warm' },
  failAfter: { silent, hung: silent, unhealthy: 1000 },
  waitBefore: { stop: 10_000 },
});

/** Probes a host that drops each connection, and yields the times of each attempt. */
function* attempts(detector, probeEvery) {
  for (let startedAt = 0; ;) {
    const limits = detector.limits();
    const endedAt = startedAt + limits.connectMs;
    detector.observe({ reading: { kind: 'silent' }, limits, startedAt, endedAt });
    yield { startedAt, endedAt };
    startedAt = Math.max(endedAt, startedAt + detector.interval(probeEvery));
  }
}

/** Returns when a host that drops each connection begun before `deafMs` is declared failed, if ever. */
function failsAt(silent, deafMs) {
  const detector = new Detector(specOf(silent));
  detector.observe({ reading: { kind: 'yes' }, limits: detector.limits(), startedAt: -200, endedAt: -199 });
  for (const { startedAt, endedAt } of attempts(detector, 200)) {
    if (startedAt >= deafMs) break;
    if (isFailure(detector.health)) return endedAt;
  }
  return undefined;
}

const THRESHOLDS = [100, 250, 1000, 1200, 1234, 3000];

test.each(THRESHOLDS)('a host that stays silent fails within 60 ms after %i ms', (silent) => {
  expect(failsAt(silent, Infinity)).toBeGreaterThan(silent);
  expect(failsAt(silent, Infinity)).toBeLessThanOrEqual(silent + 60);
});

test.each(THRESHOLDS)('a silence that ends 3 ms short of %i ms is no failure', (silent) => {
  expect(failsAt(silent, silent - 3)).toBeUndefined();
});

test.each(
  [4000, 10_000, 10_010, 10_150, 10_290].flatMap((stop) => [
    [stop, 200],
    [stop, 2000],
  ]),
)(
  'a silent host is tried again within 30 ms after %i ms, when it could be powered off, with probes every %i ms',
  (stop, probeEvery) => {
    const detector = new Detector({ ...specOf(3000), probeEvery, waitBefore: { stop } });
    let startedAt;
    for ({ startedAt } of attempts(detector, probeEvery)) if (startedAt >= stop) break;
    expect(startedAt - stop).toBeLessThanOrEqual(30);
  },
);

/** Gives the detector readings, each of which takes as long as it may, and returns its health after each. */
function healthsAfter(kinds) {
  const detector = new Detector({
    ...specOf(1200),
    failAfter: { silent: 1200, hung: 1200, unhealthy: 30_000 },
  });
  let startedAt = 0;
  return ['yes', ...kinds].map((kind) => {
    const limits = detector.limits();
    const endedAt = startedAt + ({ silent: limits.connectMs, hung: limits.answerMs }[kind] ?? 1);
    detector.observe({ reading: { kind }, limits, startedAt, endedAt });
    startedAt = Math.max(endedAt, startedAt + detector.interval(200));
    return { health: detector.health, ...detector.limits() };
  });
}

test.each([4, 28])(
  '%i s in which a node said that it was unwell do not count as silence, or as a hang',
  (seconds) => {
    const [unwell, missed] = healthsAfter([...Array(5 * seconds).fill('no'), 'silent']).slice(-2);
    expect(unwell).toEqual({ health: 'suspect', connectMs: 300, answerMs: 1200 });
    expect(missed.health).toBe('suspect');
  },
);

test.each(['silent', 'hung', 'refused'])(
  'a node that was %s, and now says that it is unwell, is unhealthy',
  (kind) => {
    const [before, after] = healthsAfter([...Array(10).fill(kind), 'no']).slice(-2);
    expect([before.health, after.health]).toEqual([kind, 'unhealthy']);
  },
);

test('a host that is lost in the middle of a probe is also tried again when it could be powered off', () => {
  const detector = new Detector({ ...specOf(3000), probeEvery: 4000 });
  detector.observe({ reading: { kind: 'hung' }, limits: detector.limits(), startedAt: -3000, endedAt: 0 });
  let startedAt;
  for ({ startedAt } of attempts(detector, 4000)) if (startedAt >= 7000) break;
  expect([detector.health, startedAt - 7000 <= 30]).toEqual(['hung', true]);
});
