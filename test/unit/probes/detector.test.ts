import { expect, test } from 'vitest';
import { Detector, isFailure } from '../../../lib/health/detector.ts';

const specOf = (silent) => ({
  probeEvery: 200,
  traits: { standby: 'warm' },
  failAfter: { silent, hung: silent, unhealthy: 1000 },
});

/** Probes a host that drops each connection begun before `deafMs`. Returns when it is declared failed, if ever. */
function failsAt(silent, deafMs) {
  const detector = new Detector(specOf(silent));
  detector.observe({ reading: { kind: 'yes' }, limits: detector.limits(), startedAt: -200, endedAt: -199 });
  for (let startedAt = 0; startedAt < deafMs;) {
    const limits = detector.limits();
    const endedAt = startedAt + limits.connectMs;
    detector.observe({ reading: { kind: 'silent' }, limits, startedAt, endedAt });
    if (isFailure(detector.health)) return endedAt;
    startedAt = Math.max(endedAt, startedAt + detector.interval(200));
  }
  return undefined;
}

test.each([1000, 1200, 3000])('a host that stays silent fails after %i ms exactly', (silent) => {
  expect(failsAt(silent, Infinity)).toBe(silent);
});

test.each([1000, 1200, 3000])('a silence that ends 100 ms short of %i ms is no failure', (silent) => {
  expect(failsAt(silent, silent - 100)).toBeUndefined();
});
