import { naming } from '../base/words.ts';
import { FAILURES, type Health, isFailure } from './detector.ts';
import { type Lapse, latestLapse } from './lapse.ts';
import { type AgreedError, agreeOnErrors, type ProbeError } from './probe-errors.ts';
import { type Aside, ASIDES } from './reading.ts';

export type Role = 'active' | 'standby';

/** What one watcher says of one node. */
export interface NodeReport {
  health: Health;
  role?: Role;
  /** Whether it was caught up when the active last worked. */
  ready?: boolean;
  /** For how long the active may have taken writes since the node last said that it was ready. */
  unconfirmedMs?: number;
  /** It had fallen behind, and the active has not been seen working since it passed `ready` again. */
  catchingUp?: true;
  /** It has missed writes, and has not been ready beside a working active since. */
  returning?: true;
  /** What its position probe has said in this round, in decimal. */
  position?: string;
  /** For the active: the highest position that it has shown, if that differs from its present position. */
  reached?: string;
  /** Of the active: it may have taken writes for longer than usual since its position was last read. */
  unread?: true;
  /** Its position has gone backward in the last few seconds, and has not recovered. */
  fellBack?: true;
  /** It was told to be active, and has been watched ever since without once acting as active. */
  stoodBy?: true;
  /** The total of its recent short failures. Only the watcher's next invocation reads this. */
  relapsesMs?: number;
  /** Whether the node answers a command through SSM. Only a node that has fallen silent is asked. */
  ssm?: 'asked' | 'answers' | 'mute';
  /** For a service set: the members that caused its failure, or the members that are running on a standby. */
  members?: string[];
  aside?: Aside;
  /** Of a node that has failed, or an active that has turned into a standby. */
  lapse?: Lapse;
  /** The probes that cannot run, and why. */
  errors?: ProbeError[];
}

export interface Report {
  /** The round and the spec version that the watcher knew. */
  tag: string;
  nodes: Record<string, NodeReport>;
}

/** A short report: all is as expected and these are the nodes' positions in name order, to keep sessions small. */
export type Positions = string[];

/** What a live watcher says of a group. `quiet` means that all is as expected, and `absent` that it has not said. */
export type Voice = Report | Positions | 'quiet' | 'absent';

export function isReport(voice: Voice | undefined): voice is Report {
  return typeof voice === 'object' && !Array.isArray(voice);
}

/** The shortest form of a report. `quiet` is the report that is assumed when a watcher says nothing. */
export function shorten(report: Report, quiet: Report | undefined): Report | Positions | undefined {
  const positions = Object.keys(report.nodes)
    .sort()
    .flatMap((node) => report.nodes[node]?.position ?? []);
  const short = positions.length > 0 ? positions : undefined;
  const implied = lengthen(short ?? 'quiet', quiet);
  const isImplied = Object.entries(report.nodes).every(([node, said]) =>
    saysTheSame(said, implied?.nodes[node]),
  );
  return isImplied && report.tag === implied?.tag ? short : report;
}

function saysTheSame(said: NodeReport, implied: NodeReport | undefined): boolean {
  const fields = Object.keys(said) as (keyof NodeReport)[];
  return fields.every((field) => said[field] === implied?.[field]);
}

export function lengthen(voice: Voice, quiet: Report | undefined): Report | undefined {
  if (!Array.isArray(voice)) return voice === 'quiet' ? quiet : voice === 'absent' ? undefined : voice;
  if (!quiet) return undefined;
  const names = Object.keys(quiet.nodes).sort();
  const nodes = Object.entries(quiet.nodes).map(([node, said]) => [
    node,
    { ...said, position: voice[names.indexOf(node)] },
  ]);
  return { tag: quiet.tag, nodes: Object.fromEntries(nodes) };
}

/** What the live watchers together say of one node. */
export interface Verdict extends NodeReport {
  /** How many watchers say that it has failed. */
  accusers: number;
  /** Whether any watcher sees it act as active, even if another does not yet. */
  seenActive: boolean;
  /** Whether any watcher finds its port closed, even if another has yet to report. */
  seenRefusing?: boolean;
  /** Whether some watcher has explicitly reported it healthy in this role, rather than implied that by silence. */
  attested: boolean;
  /** Whether some watcher has yet to report on it in this round. */
  awaited?: boolean;
  errors?: AgreedError[];
}

/** A host that dies during a probe stays `hung`. SSM is asked only about silent nodes, so `mute` shows the loss. */
export function isLostMidProbe({ health, ssm }: Verdict): boolean {
  return health === 'hung' && ssm === 'mute';
}

/** Whether to believe a command that says the node is inactive: the probes must agree, or be unable to tell. */
export function mayBeDown(verdict: Verdict): boolean {
  const { health, role, members, seenActive } = verdict;
  const isLost = health === 'silent' || isLostMidProbe(verdict);
  // A set refuses connections as soon as one of its members does.
  const isClosed = health === 'refused' && members === undefined;
  return !seenActive && (role === 'standby' || isClosed || isLost || health === 'unknown');
}

/** Earlier entries win: a node has failed only when every watcher that can tell says so. */
const PRECEDENCE: Health[] = ['healthy', 'suspect', 'pending', ...FAILURES];

export function agree(reports: NodeReport[]): Verdict {
  const said = <Field extends keyof NodeReport>(field: Field, value: NodeReport[Field]) =>
    reports.some((report) => report[field] === value);
  const health = PRECEDENCE.find((candidate) => said('health', candidate)) ?? 'unknown';
  const seenActive = said('role', 'active');
  // A pass that may have come after the active's death does not make another watcher's pass any fresher.
  const ages = reports.flatMap(({ ready, catchingUp, unconfirmedMs = 0 }) =>
    ready && !catchingUp ? unconfirmedMs : [],
  );
  const first = <Field extends keyof NodeReport>(field: Field) =>
    reports.find((report) => report[field] !== undefined)?.[field];
  // A node that is silent to one watcher is not lost while another watcher can still connect to it.
  const isReached = reports.some((report) => report.health === 'hung' && report.ssm === undefined);
  const readers = reports.filter(({ position, reached }) => (position ?? reached) !== undefined);
  return {
    health,
    role: seenActive === said('role', 'standby') ? undefined : seenActive ? 'active' : 'standby',
    ready: said('ready', true) && !said('ready', false),
    unconfirmedMs: ages.length > 0 ? Math.min(...ages) : undefined,
    catchingUp: ages.length > 0 ? undefined : first('catchingUp'),
    returning: reports.every((report) => report.returning ?? report.health === 'unknown')
      ? first('returning')
      : undefined,
    position: first('position'),
    reached: highest(reports.map(({ reached }) => reached))?.toString(),
    unread: readers.every(({ unread }) => unread) ? first('unread') : undefined,
    fellBack: first('fellBack'),
    stoodBy: seenActive ? undefined : first('stoodBy'),
    ssm: said('ssm', 'answers') ? 'answers' : said('ssm', 'mute') && !isReached ? 'mute' : undefined,
    aside: ASIDES.find((aside) => said('aside', aside)),
    members: reports.find((report) => report.health === health && report.members)?.members,
    lapse: latestLapse(reports.flatMap((report) => (report.health === health && report.lapse) || [])),
    errors: agreeOnErrors(reports),
    accusers: reports.filter((report) => report.health !== 'unknown').length,
    seenActive,
    seenRefusing: said('health', 'refused'),
    attested: false,
    awaited: said('health', 'pending'),
  };
}

/** Completes "node a …". */
export const HEALTH_WORDS: Record<Health, string> = {
  healthy: 'is healthy',
  suspect: 'has just missed a probe',
  pending: 'has not been probed enough yet',
  unknown: 'cannot be judged by any watcher',
  refused: 'refuses connections',
  unhealthy: 'fails its health probe',
  hung: 'accepts connections without answering',
  silent: 'cannot be reached',
};

/** Completes "node a …", and names the probe that has failed, or else the members of a service set that it is about. */
export function healthInWords({
  health,
  members,
  lapse,
}: Pick<NodeReport, 'health' | 'members' | 'lapse'>): string {
  return HEALTH_WORDS[health] + (lapse && isFailure(health) ? ` (${lapse.probe})` : naming(members));
}

/** The highest of the positions that are known. */
export function highest(positions: (string | undefined)[]): bigint | undefined {
  const known = positions.flatMap((position) => position ?? []).map(BigInt);
  return known.sort((left, right) => Number(right - left))[0];
}
