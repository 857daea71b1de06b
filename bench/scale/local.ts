import { fileURLToPath } from 'node:url';
import { MINUTE } from '../../lib/base/time.ts';
import { quote } from '../../lib/guard/shell.ts';
import type { GroupConfig } from '../../lib/spec/group.ts';
import { untilSteady, withSite } from '../budget/site.ts';
import { until } from '../until.ts';
import { pairConfig } from './pair.ts';

const SERVICE = fileURLToPath(new URL('service.pl', import.meta.url));

export function localPair(index: number): GroupConfig {
  const commands = {
    promote: ': >"$UNDERSTUDY_RUN_DIR/active"',
    demote: 'rm -f "$UNDERSTUDY_RUN_DIR/active"',
  };
  return { ...pairConfig(index), service: { commands }, local: { boot: `exec perl ${quote(SERVICE)}` } };
}

/** Real processes under the real bundles: every group elects, and then one active in ten loses its host. */
export function runLocally(count: number) {
  const startedAt = performance.now();
  return withSite(
    count,
    async (cloud) => {
      const steadyMs = performance.now() - startedAt;
      const { stack } = cloud;
      stack.schedule(MINUTE);
      const before = await stack.admin({ call: 'status' });
      const struck = Object.entries(before.groups).filter((_, index) => index % 10 === 0);
      const struckAt = performance.now();
      await Promise.all(struck.map(([name, { active }]) => cloud.fault(name, active ?? '', 'host-loss')));
      const hasMoved = async () => {
        const { groups } = await stack.admin({ call: 'status' });
        return struck.every(([name, { active }]) => ![null, active].includes(groups[name]?.active ?? null));
      };
      await until('the failovers', hasMoved, { everyMs: 500 });
      const failoverMs = performance.now() - struckAt;
      await Promise.all(struck.map(([name, { active }]) => cloud.fault(name, active ?? '', 'heal')));
      await untilSteady(cloud);

      const after = await stack.admin({ call: 'status' });
      const moved = Object.entries(after.groups).filter(
        ([name, { epoch }]) => epoch !== before.groups[name]?.epoch,
      );
      const disturbed = moved.filter(([name]) => !struck.some(([one]) => one === name)).length;
      return {
        watchers: Object.keys(after.watchers).length,
        steadyMs,
        struck: struck.length,
        failoverMs,
        disturbed,
      };
    },
    localPair,
  );
}
