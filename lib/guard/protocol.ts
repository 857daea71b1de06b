/** The protocol between watchers and a node's guard: SendCommand's parameters in, standard output back. */
import type { MovingInterface } from '../base/cloud.ts';
import { SECOND } from '../base/time.ts';

export type GuardAction =
  /** Reports the guard's state. Given more than a second, it also tries what a takeover would need. */
  | 'inspect'
  /** Restarts a warm service as a standby, or clears away what is left of a cold one. Precedes `promote`. */
  | 'restart'
  | 'promote'
  /** The service's own step-down. */
  | 'demote'
  /** The step-down, and the kill if that fails or runs out of time. */
  | 'fence'
  | 'kill'
  /** The user's fencing command, against another node. It runs beside this node's own commands. */
  | 'fence-peer'
  /** Starts a dead service as a standby. Harmless in any order, so it ignores the epoch, as does `unseat`. */
  | 'revive'
  /** Frees the seat that a dead process of another node holds in the service's own election. */
  | 'unseat'
  | 'rejoin'
  /** The service's `restart` and `follow` commands, on a standby. Void after a promotion in this epoch or later. */
  | 'restart-standby'
  | 'repoint'
  /** Tells the active which standby to wait for. Orders are ranked by their serial numbers within an epoch. */
  | 'replicate';

export const SEAT_PATTERN = /^[A-Za-z0-9.,_-]{1,300}$/;

export interface NodeCommand {
  document: string;
  instanceId: string;
  group: string;
  node: string;
  action: GuardAction;
  epoch: number;
  /** How long the service's own command may run. */
  timeoutMs: number;
  /**
   * Of an inspection: `awaited` if a takeover is waiting for it, `unlikely` if it goes to a host that seems lost, and
   * `routine` if nothing is waiting.
   */
  urgency?: 'awaited' | 'unlikely' | 'routine';
  /** The ports that are probed, and the addresses that the active must have configured. */
  ports?: number[];
  addresses?: string[];
  /** Only in a group that has some. The node configures those that it has, and `promote` waits for them all. */
  interfaces?: MovingInterface[];
  /** The boot that the command is for, from an earlier reply. Optional for `fence` and `kill`; some others need it. */
  boot?: string;
  /** The active's private address. `rejoin` and `repoint` see it as UNDERSTUDY_ACTIVE_IP; `inspect` needs it too. */
  activeIp?: string;
  /** For `unseat`, which sees it as UNDERSTUDY_SEAT. */
  seat?: string;
  /**
   * For a service set: the member to promote, or the members to restart. For `inspect`: the watchers' subnets. For
   * `rejoin`: a port that must still be closed.
   */
  members?: string[];
  /** Every node's private address, by name. Only where Understudy manages replication, as is `order`. */
  peers?: Record<string, string>;
  /** For `replicate`. */
  order?: { serial: number; is: string; standby?: string; kept?: string };
  /** For `promote`, likewise: the position at which the node was chosen. */
  position?: string;
  /** For `fence-peer`, which runs once for each `call`. */
  victim?: { node: string; instanceId: string; ip: string; call: string };
}

export type GuardOutcome =
  | 'done'
  /** The kill command ran and exited 0. */
  | 'killed'
  /** The kill command exited 1, which is how kill, pkill and killall say that nothing was running. */
  | 'nothing-to-kill'
  /** The `demote` command failed, but has succeeded in this epoch and boot, and nothing else has run since. */
  | 'done-before'
  | 'failed'
  /** A command that this one may not interrupt is still running. Ask again. */
  | 'busy'
  /** The guard has obeyed a later command. */
  | 'stale'
  | 'expired'
  /** A rejoin named a port that was to be closed, and it is open. */
  | 'started-again'
  /** The node has booted since the command was issued or begun. */
  | 'rebooted';

export interface GuardReply {
  outcome: GuardOutcome;
  /** The highest epoch that the guard has obeyed; 0 if none. */
  epoch: number;
  /** Differs after every boot. */
  boot: string;
  /** The node's wall clock, in milliseconds since 1970, to the second. */
  time: number;
  /** From `inspect`, for units and sets: whether any of the service is running. */
  running?: boolean;
  /** What else the node has found, each as a code and its subjects; see notes.ts. */
  notes?: string[];
  /** One line on why it failed. It holds none of the command's output. */
  detail?: string;
}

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
  'replicate',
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
  'started-again',
  'rebooted',
];

/** Stands for an optional parameter that is not given. */
export const ABSENT = 'none';

/** Time allowed on top of the service's command, for the lock, the disk, ending an older command, and the kill. */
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
  const parameters = {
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
  const { peers, order, position, interfaces } = command;
  return {
    ...parameters,
    ...(peers && {
      peers: [
        Object.entries(peers)
          .map((peer) => peer.join(':'))
          .join(),
      ],
    }),
    ...(interfaces && {
      interfaces: [interfaces.map(({ mac, ip, router }) => `${mac}-${ip}-${router}`).join()],
    }),
    ...(position !== undefined && { position: [position] }),
    ...(order && { order: [[order.serial, order.is, order.standby ?? ABSENT, order.kept ?? ''].join()] }),
  };
}

/** During an upgrade, the earlier guard's reply has two more fields. */
const REPLY =
  /^understudy\/1 (?<outcome>\S+) epoch=(?<epoch>\d+) boot=(?<boot>\S+) time=(?<time>\d+)(?: running=\S+ enabled=\S+)?(?: detail=(?<detail>.*))?$/s;

const NOTE = /^understudy-note\/1 (?<words>[!-~ ]{1,600})$/;
const MOST_NOTES = 12;

/** The guard prints exactly one reply and keeps commands' output separate, so two replies count as none. */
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
