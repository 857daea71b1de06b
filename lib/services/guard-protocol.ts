/** The guard's wire format: SendCommand's parameters in, one line of standard output back. */
import type { GuardAction, GuardOutcome, GuardReply, NodeCommand } from '../core/command.ts';
import type { Bulletin } from '../core/followers.ts';
import { SECOND } from '../core/time.ts';

export const GUARD_ACTIONS: readonly GuardAction[] = [
  'inspect',
  'restart',
  'promote',
  'demote',
  'fence',
  'kill',
  'fence-peer',
  'rejoin',
  'revive',
  'unseat',
  'restart-standby',
  'repoint',
];

const OUTCOMES: readonly GuardOutcome[] = [
  'done',
  'killed',
  'nothing-to-kill',
  'done-before',
  'failed',
  'busy',
  'stale',
  'expired',
  'rebooted',
];

/** Stands for an optional parameter that is not given. */
export const ABSENT = 'none';

/** Time beyond the service's own for the lock, the disk, ending an older command, and the kill. */
export const GUARD_ALLOWANCE_SECONDS = 30;

export type GuardParameter =
  | 'group'
  | 'node'
  | 'action'
  | 'epoch'
  | 'deadline'
  | 'timeout'
  | 'boot'
  | 'activeIp'
  | 'seat'
  | 'victim'
  | 'members'
  | 'executionTimeout';

/** The guard refuses to begin once its clock is past the second in which `deadlineWallMs` falls. */
export function guardParameters(command: NodeCommand, deadlineWallMs: number): Record<string, string[]> {
  const timeout = Math.max(1, Math.ceil(command.timeoutMs / SECOND));
  const { victim } = command;
  return {
    group: [command.group],
    node: [command.node],
    action: [command.action],
    epoch: [String(command.epoch)],
    deadline: [String(Math.floor(deadlineWallMs / SECOND))],
    timeout: [String(timeout)],
    boot: [command.boot || ABSENT],
    activeIp: [command.activeIp || ABSENT],
    seat: [command.seat || `${command.ports?.join() ?? ''}_${command.addresses?.join() ?? ''}`],
    victim: [victim ? [victim.node, victim.ip, victim.instanceId, victim.call].join() : ABSENT],
    members: [command.members?.join() || ABSENT],
    executionTimeout: [String(timeout + GUARD_ALLOWANCE_SECONDS)],
  } satisfies Record<GuardParameter, string[]>;
}

export type FollowerParameter = Extract<GuardParameter, 'group' | 'node' | 'epoch' | 'deadline' | 'activeIp'>;

export function followerParameters(
  { group, node, epoch, ip }: Bulletin,
  deadlineWallMs: number,
): Record<string, string[]> {
  return {
    group: [group],
    node: [node],
    epoch: [String(epoch)],
    deadline: [String(Math.floor(deadlineWallMs / SECOND))],
    activeIp: [ip],
  } satisfies Record<FollowerParameter, string[]>;
}

/** During an upgrade, the earlier guard's reply has two more fields. */
const REPLY =
  /^understudy\/1 (?<outcome>\S+) epoch=(?<epoch>\d+) boot=(?<boot>\S+) time=(?<time>\d+)(?: running=\S+ enabled=\S+)?(?: detail=(?<detail>.*))?$/s;

const NOTE = /^understudy-note\/1 (?<words>[!-~ ]{1,600})$/;
const MOST_NOTES = 12;

/** The guard prints one reply and keeps commands' output apart, so two replies are as good as none. */
export function parseGuardReply(stdout: string): GuardReply | undefined {
  const lines = stdout.split(/\r?\n/);
  const replies = lines.filter((line) => REPLY.test(line));
  const fields = REPLY.exec(replies[0] ?? '')?.groups;
  const outcome = OUTCOMES.find((known) => known === fields?.outcome);
  if (!outcome || !fields?.boot || replies.length > 1) return undefined;
  const detail = fields.detail?.replace(/[\p{C}\s]+/gu, ' ').trim();
  const said = [...new Set(lines.flatMap((line) => NOTE.exec(line)?.groups?.words ?? []))];
  const running = said.find((words) => words.startsWith('running '));
  const notes = said.filter((words) => words !== running).slice(0, MOST_NOTES);
  return {
    outcome,
    epoch: Number(fields.epoch),
    boot: fields.boot,
    time: Number(fields.time) * SECOND,
    ...(running && { running: running === 'running yes' }),
    ...(notes.length > 0 && { notes }),
    ...(detail && { detail }),
  };
}
