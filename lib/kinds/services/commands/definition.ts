/** A service that the user's own commands promote and demote. With a role probe it is warm, and without one cold. */
import { z } from 'zod';
import { command } from '../../../base/fields.ts';
import { isCold } from '../../../health/settings.ts';
import { OR_WARM, type ServiceKind, USUAL_DEFAULTS, USUAL_INSPECT_MS } from '../common/kind.ts';

const schema = z.strictObject({
  promote: command,
  demote: command,
  kill: command.optional(),
  rejoin: command.optional(),
  restart: command.optional(),
  follow: command.optional(),
  running: command.optional(),
});

export type Commands = z.output<typeof schema>;

const NO_REJOIN =
  'always says when the rejoin command runs, and the group has none; add service.commands.rejoin, or use auto';

export const commands = {
  schema,
  describe: ({ kill, rejoin, restart, follow }, { hasRoleProbe }) => ({
    traits: {
      control: 'guard',
      standby: hasRoleProbe ? 'warm' : 'cold',
      readiness: 'replicated',
      roleEvidence: 'probes',
      latePromotion: 'refused',
      startsAs: hasRoleProbe ? 'remembered-role' : 'standby',
      canKill: kill !== undefined,
      canRejoin: rejoin !== undefined,
      canFollow: follow !== undefined,
      canRestart: restart !== undefined,
      canRevive: false,
      replication: 'unmanaged',
    },
    ownProbes: undefined,
    defaults: USUAL_DEFAULTS,
    objections: {
      role: undefined,
      position: hasRoleProbe
        ? undefined
        : `a cold standby runs nothing that could answer; remove position${OR_WARM}`,
      lease: undefined,
      rejoinAlways: rejoin === undefined ? NO_REJOIN : undefined,
    },
    guardsItsData: false,
    units: [],
    inspectMs: USUAL_INSPECT_MS,
  }),
  *check({ restart, follow, running }, group) {
    if (!isCold(group)) {
      if (running !== undefined)
        yield { path: ['running'], message: 'a warm service runs on every node; remove running' };
      return;
    }
    if (restart !== undefined)
      yield {
        path: ['restart'],
        message: `a cold service is restarted by demote and promote; remove restart${OR_WARM}`,
      };
    if (follow !== undefined)
      yield {
        path: ['follow'],
        message: `a cold standby runs nothing that could follow; remove follow${OR_WARM}`,
      };
  },
} satisfies ServiceKind<Commands>;
