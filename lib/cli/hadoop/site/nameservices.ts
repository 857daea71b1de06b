/** Which nameservices are this cluster's. Site files also list other clusters', for DistCp and other clients. */
import { listed } from '../../../base/words.ts';
import { MAX_GROUPS } from '../../../spec/shards.ts';
import { idsIn } from './nodes.ts';
import { itemsOf, type Settings } from './settings.ts';

export const SHARED_EDITS = 'dfs.namenode.shared.edits.dir';
const INTERNAL = 'dfs.internal.nameservices';

export interface Nameservices {
  all: string[];
  own: string[];
  /** Why the others are not. It completes "nameservice ns …". */
  reason: string;
  doubts: string[];
}

export function nameservicesOf(settings: Settings): Nameservices {
  const all = idsIn(settings, 'dfs.nameservices', MAX_GROUPS);
  const internal = idsIn(settings, INTERNAL, MAX_GROUPS);
  if (internal.length > 0) {
    const doubts = internal
      .filter((id) => !all.includes(id))
      .map((id) => `${INTERNAL} names ${id}, which dfs.nameservices does not; check its spelling.`);
    return { all, own: internal, reason: 'belongs to another cluster', doubts };
  }
  const reason = "seems to be another cluster's";
  if (all.length < 2) return { all, own: all, reason, doubts: [] };
  const evident = evidentlyOwn(settings, all);
  const own = evident.length > 0 ? evident : all;
  const basis = evident.length > 0 ? 'which point to' : 'and nothing in them rules out any of';
  const doubt =
    `${INTERNAL} is not set, so this cluster's nameservices are judged from the files, ${basis} ${listed(own)}; ` +
    `if that is wrong, run init with --define ${INTERNAL}=A,B.`;
  return { all, own, reason, doubts: [doubt] };
}

/** Those that the files name as theirs, and those whose edits they locate, which no client needs to know. */
function evidentlyOwn(settings: Settings, all: string[]): string[] {
  const plain = (key: string) => settings.expanded(key)?.trim();
  const editsKeyOf = (id: string) =>
    settings.specific(SHARED_EDITS, id, ...itemsOf(plain(`dfs.ha.namenodes.${id}`)).slice(0, 1));
  const journals = new Map(all.map((id) => [id, journalIn(plain(editsKeyOf(id)))]));
  const located = all.filter((id) => editsKeyOf(id) !== SHARED_EDITS);
  const common = plain(SHARED_EDITS);
  const journalOwner = all.find((id) => id === journalIn(common).id);

  // The default file system may be a set of routers, or the cluster that a client mostly uses.
  const usual = /^hdfs:\/\/([^/:]+)/i.exec(plain('fs.defaultFS') ?? '')?.[1];
  const isUsualOwn = common ? journalOwner === undefined : located.length === 0;
  const named = all.filter(
    (id) =>
      id === plain('dfs.nameservice.id') ||
      id === journalOwner ||
      (id === usual && (isUsualOwn || located.includes(id))),
  );

  // Another cluster's settings may have been pasted in whole, but then its JournalNodes are its own.
  const ownHosts = new Set(named.flatMap((id) => journals.get(id)?.hosts ?? []));
  const isApart = (hosts: string[] = []) =>
    ownHosts.size > 0 && hosts.length > 0 && !hosts.some((host) => ownHosts.has(host));
  return all.filter(
    (id) => named.includes(id) || (located.includes(id) && !isApart(journals.get(id)?.hosts)),
  );
}

function journalIn(uri = ''): { id?: string; hosts: string[] } {
  const [, authority, id] = /^qjournal:\/\/([^/]+)\/([^/]+)/.exec(uri) ?? [];
  const hosts = authority?.split(';').map((address) => address.trim().replace(/:\d+$/, '').toLowerCase());
  return { id, hosts: hosts ?? [] };
}
