/** What becomes of dfs.ha.fencing.methods. `sshfence` needs no word, since every demotion can end in that kill. */
import { command } from '../../base/fields.ts';
import { quote } from '../../guard/shell.ts';
import type { Fencer, HdfsGroup } from './site/read.ts';

/** `names` are Understudy's for the group's nodes, in order. */
export function carryFencers(group: string, { nodes, user }: HdfsGroup, names: string[]) {
  const notes = nodes.flatMap(({ fencers }) =>
    fencers.flatMap((fencer) => {
      const objection = objectionTo(fencer);
      return objection ? `The fencer ${textOf(fencer)} of ${group} is left out, since it ${objection}.` : [];
    }),
  );
  const chains = nodes.map(({ fencers }) =>
    fencers.flatMap((fencer) => invocationOf(fencer, user)).join(' || '),
  );
  const text = new Set(chains).size === 1 ? chains[0] : byVictim(names, chains);
  const carried = command.safeParse(text).data;
  if (carried)
    notes.push(
      `The shell fencers of ${group} are now its fencing.command; it runs as ${user} on the new active.`,
    );
  else if (text)
    notes.push(
      `The shell fencers of ${group} are too long; put them in a script, and name that in fencing.command.`,
    );
  return { fencing: carried === undefined ? undefined : { command: carried }, notes: [...new Set(notes)] };
}

/** Completes "it …". */
function objectionTo(fencer: Fencer): string | undefined {
  if (fencer.method === 'sshfence') return undefined;
  if (fencer.method === 'unsupported') return fencer.reason;
  if (fencer.alwaysTrue) return 'succeeds whatever happens, and so proves nothing';
  const lacking = fencer.variables.find((variable) => 'missing' in variable);
  return (
    lacking && `reads $${lacking.name}, which is ${lacking.missing === 'secret' ? 'a secret' : 'not set'}`
  );
}

function textOf(fencer: Fencer): string {
  if (fencer.method === 'sshfence') return fencer.method;
  return fencer.method === 'shell' ? `shell(${fencer.command})` : fencer.text;
}

/** As a ZKFC runs it: under bash, as the daemon's user, with the settings that it reads. */
function invocationOf(fencer: Fencer, user: string): string[] {
  if (fencer.method !== 'shell' || objectionTo(fencer)) return [];
  const settings = fencer.variables.flatMap((one) =>
    'value' in one ? `${one.name}=${quote(one.value)}` : [],
  );
  return [[...settings, `runuser -u ${quote(user)} -- bash -e -c`, quote(fencer.command)].join(' ')];
}

function byVictim(names: string[], chains: string[]): string {
  const cases = chains.flatMap((chain, index) => (chain ? `  ${names[index]}) ${chain} ;;` : []));
  return ['case $UNDERSTUDY_TARGET_NODE in', ...cases, '  *) exit 1 ;;', 'esac'].join('\n');
}
