/** What a node's guard has found out about it. A note is a code and its subjects, such as `mount srv.mount`. */
import { coded, type Finding } from '../base/findings.ts';
import { RESPONDER_PORT } from './checks.ts';
import { DATABASE_READERS } from './database-notes.ts';
import { meaning, type Meaning, type NotedService, type Reader } from './meaning.ts';
import { VOLUME_READERS } from './volume-notes.ts';

export type { NotedService } from './meaning.ts';

/** The weight and the fact of a note do not depend on the service. */
const ANY_SERVICE: NotedService = { units: [], canRestart: false };

const COMMAND_NAMES: Record<string, string> = { repoint: 'follow', fence_peer: 'fencing' };

const READERS: Record<string, Reader> = {
  ...DATABASE_READERS,
  ...VOLUME_READERS,
  absent(unit, state) {
    if (state === 'masked')
      return meaning(
        'units.missing',
        'unfit',
        `${unit} is masked`,
        `Run \`systemctl unmask ${unit}\` there.`,
      );
    return state === 'not-found'
      ? meaning(
          'units.missing',
          'unfit',
          `there is no unit ${unit}`,
          'Install it there, or correct its name and deploy again.',
        )
      : meaning(
          'units.missing',
          'unfit',
          `systemd cannot load ${unit}`,
          `See \`systemctl status ${unit}\` there.`,
        );
  },
  boots: (unit, other, service) =>
    meaning(
      'units.starts-at-boot',
      'blocker',
      `${other} starts ${unit} at boot, whichever node is active`,
      other.endsWith('.target')
        ? `Run \`systemctl disable ${unit}; systemctl disable --runtime ${unit}\` there, which leaves it running.${askToList(unit, service)}`
        : `Run \`systemctl disable ${other}\` there and list it in the group, or remove its dependency on ${unit}.`,
    ),
  pulled: (unit, other) =>
    meaning(
      'units.started-by-another',
      'blocker',
      `${other} can start ${unit} whichever node is active`,
      `Change or remove ${other} there. If it only needs ${unit} to be running, give it \`Requisite=${unit}\` instead.`,
    ),
  upheld: (unit, other) =>
    meaning(
      'units.upheld',
      'blocker',
      `${other} starts ${unit} whenever it stops, so it would not stay demoted`,
      `Remove \`Upholds=${unit}\` from ${other}, or list ${other} last in the group.`,
    ),
  'other-unit': (port, unit) =>
    meaning(
      'units.wrong-unit',
      'blocker',
      `port ${port} is served by ${unit}, and none of the group's units is running`,
      `List ${unit} in service.systemd, or correct the probe's port, and deploy again.`,
    ),
  outside: (port, unit) =>
    meaning(
      'units.escaped',
      'warning',
      `port ${port} is served from ${unit}, outside the group's units, so a service that hangs may need its instance stopped`,
      "Keep the service's processes in its unit, such as with `User=` in place of `su`.",
    ),
  supervised: (unit, _, { canRestart }) =>
    canRestart
      ? undefined
      : meaning(
          'units.no-restart-command',
          'warning',
          `${unit} would stay stopped after a fence, since the group has no restart command to bring it back as a standby`,
          `Set service.commands.restart. If it always starts as a standby, \`systemctl restart ${unit}\` will do.`,
        ),
  held: (unit) =>
    meaning(
      'units.held',
      'warning',
      `a fence has stopped ${unit}, which might have come back as active`,
      `Once it would start as a standby, run \`systemctl start ${unit}\` there.`,
    ),
  mount: (unit) =>
    meaning(
      'mounts.failed',
      'unfit',
      `${unit} is not mounted`,
      `Run \`systemctl start ${unit}\` there and restart a service that runs without it, or run \`systemctl reset-failed ${unit}\` if it is not needed.`,
    ),
  unwritable: (directory) =>
    meaning(
      'guard.cannot-write',
      'unfit',
      `the guard cannot write in ${directory}`,
      `See \`df -h ${directory}\` there, and make room or mount it for writing.`,
    ),
  'no-tool': (program) =>
    meaning(
      'guard.missing-program',
      'unfit',
      `the guard needs ${program}, which is not installed`,
      `Install ${program} there.`,
    ),
  'no-program': (program) =>
    meaning(
      'commands.missing-program',
      'blocker',
      `a command of the group runs ${program}, which the SSM agent does not find`,
      `Install ${program} there, or correct its path and deploy again.`,
    ),
  syntax: (name) =>
    meaning(
      'commands.syntax',
      'blocker',
      `sh cannot parse the ${COMMAND_NAMES[name] ?? name} command`,
      'Correct it and deploy again. If it needs bash, put it in a script.',
    ),
  'no-address': (address) =>
    meaning(
      'address.not-configurable',
      'blocker',
      `${address} cannot be configured, so clients would not reach that node`,
      `Install iproute2 there, and try \`ip address add ${address}/32 dev lo\` on the active.`,
    ),
  'no-interface': (address) =>
    meaning(
      'address.wrong-interface',
      'blocker',
      `replies from ${address} do not leave by its own interface, so clients would not reach it`,
      `See \`ip rule\` and \`ip route get 192.0.2.1 from ${address}\` there.`,
    ),
  twin: (node) =>
    meaning(
      'data.duplicate-standby',
      'blocker',
      `a second server copies under the name of ${node}, so ${node} cannot be the synchronous standby`,
      `If that one was made from the disk of ${node}, change the application_name in its primary_conninfo.`,
    ),
  blank: () =>
    meaning(
      'data.blank',
      'unfit',
      'the service has no data',
      "Copy the active's data there with `understudy rejoin GROUP NODE`.",
    ),
  'no-responder': () =>
    meaning(
      'responder',
      'blocker',
      "the responder, which runs the group's probes on the node, cannot be installed",
      `See \`systemctl status understudy-responder.socket\` there. It needs systemd, port ${RESPONDER_PORT}, and to write in /etc/systemd/system.`,
    ),
  unchecked: () =>
    meaning(
      'inconclusive.node-check',
      'warning',
      'the checks of units and mounts did not finish',
      'Run `systemctl is-system-running` there, and then `understudy doctor GROUP --fresh`.',
    ),
};

/** Advises listing the unit in the group: once disabled, a promotion might not start it, and its aliases are gone. */
function askToList(unit: string, { units: listed }: NotedService): string {
  const bare = unit.replaceAll("'", '');
  if (listed.some((name) => name === bare || `${name}.service` === bare)) return '';
  const where = /\.(socket|timer|path)$/.test(bare) ? 'before its service' : 'in place of any alias of it';
  return ` Then list ${unit} in the group, ${where}, and deploy again.`;
}

/** Returns undefined for an unknown code, which may come from a later release. */
function meaningOf(note: string, service: NotedService): Meaning | undefined {
  // Remedies are pasted into a shell, and the name of a unit may hold a backslash.
  const [code = '', subject = '', ...rest] = note
    .split(' ')
    .map((word) => (word.includes('\\') ? `'${word}'` : word));
  return Object.hasOwn(READERS, code) ? READERS[code]?.(subject, rest.join(' '), service) : undefined;
}

export function findingsOf(service: NotedService, node: string, notes: string[] = []): Finding[] {
  return notes
    .flatMap((note) => meaningOf(note, service) ?? [])
    .map(({ code, weight, fact, remedy }) => ({
      ...coded(code),
      severity: weight === 'warning' ? weight : 'blocker',
      node,
      problem: `On ${node}, ${fact}.`,
      remedy,
    }));
}

/** Why a promotion could not work on the node, and how to fix that. */
export function unfitness(notes: string[] = []): Meaning | undefined {
  return notes.map((note) => meaningOf(note, ANY_SERVICE)).find((meaning) => meaning?.weight === 'unfit');
}

/** The same, or else anything that `doctor` would call a blocker, such as a unit that starts at boot. */
export function firstBlocker(notes: string[] = []): Meaning | undefined {
  return notes
    .map((note) => meaningOf(note, ANY_SERVICE))
    .find((meaning) => meaning && meaning.weight !== 'warning');
}

/** The unit that a fence is keeping stopped. */
export function heldUnit(notes: string[] = []): string | undefined {
  return notes.find((note) => note.startsWith('held '))?.slice('held '.length);
}

/** Whether the unit of a warm service was still running after its kill. */
export function isUnitSpared(notes: string[] = []): boolean {
  return notes.some((note) => note.startsWith('spared '));
}

/** Whether the active has seen a second server copy from it under this standby's name. */
export function hasTwin(node: string, notes: string[] = []): boolean {
  return notes.includes(`twin ${node}`);
}

/** Whether the service has no data at all on the node. */
export function isBlank(notes: string[] = []): boolean {
  return notes.includes('blank');
}

/**
 * Why `follow`, or a start of its service, has left the node as it was. `parted`: it holds writes that the active
 * lacks. `too-far-behind`: it holds none, and needs a new copy.
 */
export function refusalToFollow(notes: string[] = []) {
  return (['parted', 'too-far-behind'] as const).find((code) => notes.includes(code));
}

/** What a `rejoin` command has said of the node's data, as sentences for the history. */
export function rejoinNews(node: string, notes: string[] = []): string[] {
  return notes.flatMap((note) => {
    const [, code, subject] = /^(\S+) ?(.*)$/.exec(note) ?? [];
    if (code === 'set-aside') return `The data that ${node} had is set aside there, in ${subject}.`;
    if (code === 'no-room') return `There was no room on ${node} to set its old data aside.`;
    return code === 'rebuilt' ? `The data of ${node} has been ${subject}.` : [];
  });
}

/** The notes that a decision depends on, which are the only ones worth storing. */
export function decisive(notes: string[] = []): string[] | undefined {
  const kept = notes.filter(
    (note) => unfitness([note]) ?? heldUnit([note]) ?? /^(no-responder$|twin )/.test(note),
  );
  return kept.length > 0 ? kept : undefined;
}
