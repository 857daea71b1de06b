/** The settings of a service set: cold services that move as one. */
import { z } from 'zod';
import { command, distinct, name, systemdUnit } from '../../../base/fields.ts';
import { MINUTE, SECOND } from '../../../base/time.ts';
import { probeSchema } from '../../probes/index.ts';
import { type ServiceKind, USUAL_DEFAULTS, WITHOUT_COMMANDS } from '../common/kind.ts';
import { STARTED_AND_STOPPED } from '../systemd/definition.ts';

const MAX_MEMBERS = 8;

const NEEDED = ['start', 'stop', 'running'] as const;

const commands = z.strictObject({ start: command, stop: command, running: command, kill: command }).partial();

const member = z
  .strictObject({ name, health: probeSchema, systemd: systemdUnit.optional(), ...commands.shape })
  .superRefine((given: MemberControls, context) => {
    const report = (key: string, message: string) =>
      context.addIssue({ code: 'custom', path: [key], message, params: { lacksKey: true } });
    if (given.systemd === undefined) {
      for (const key of NEEDED.filter((one) => given[one] === undefined))
        report(key, 'missing; give start, stop and running, or else systemd');
    } else {
      for (const key of commands.keyof().options.filter((one) => given[one] !== undefined))
        report(key, `systemd does this; remove ${key}, or remove systemd`);
    }
  });

const schema = z
  .array(member)
  .min(1)
  .max(MAX_MEMBERS)
  .superRefine(distinct((one: MemberControls) => one.name))
  .superRefine(distinct((one: MemberControls) => one.systemd));

export type MemberControls = Partial<Record<'name' | 'systemd' | 'kill' | (typeof NEEDED)[number], string>>;

export const set = {
  schema,
  describe: (members) => ({
    traits: STARTED_AND_STOPPED,
    ownProbes: {
      health: { set: members.map(({ name, health }) => ({ name, health })) },
      replaces: ['health', 'role', 'ready'],
      why: "a set is judged by its members' own probes",
    },
    // Moving a whole set is a heavy cure for the death of one member, so it is restarted first.
    defaults: { ...USUAL_DEFAULTS, promote: members.length * MINUTE, demote: MINUTE, restartFirst: true },
    objections: {
      ...WITHOUT_COMMANDS,
      role: undefined,
      lease: 'lease needs service.commands or service.systemd, and this is a set; remove lease',
    },
    guardsItsData: false,
    units: members.flatMap(({ systemd }) => systemd ?? []),
    // The members' `running` commands are the user's own, and may be slow.
    inspectMs: 15 * SECOND,
  }),
  check: () => [],
} satisfies ServiceKind<z.output<typeof schema>>;
