import type { ServiceScripts } from '../../../guard/service-scripts.ts';
import { programsOf, quote } from '../../../guard/shell.ts';
import { defineRunning } from '../common/running.ts';
import { overWholeService, unitScripts } from '../systemd/scripts.ts';
import type { MemberControls } from './definition.ts';

type Member = MemberControls & { name: string };

const AWAIT_EXIT = 'while running; do sleep 0.1 2>/dev/null || sleep 1; done';

/** Cold services that move as one. A promotion or restart touches only those in UNDERSTUDY_MEMBERS. */
export function setScripts(members: Member[]): ServiceScripts {
  const parts = members.map((member) => ({ ...member, ...scriptsOf(member) }));
  const each = (list: typeof parts, step: (part: (typeof parts)[number]) => string | undefined) =>
    list.flatMap((part) => step(part) ?? []).join('\n');
  const ifNamed = (name: string, step: string) =>
    `case ,\${UNDERSTUDY_MEMBERS:-none}, in *,${name},*) ${step} ;; esac`;
  const reversed = parts.toReversed();
  const scripts = {
    promote: each(parts, ({ name, promote }) => ifNamed(name, `(${promote}\n) || exit`)),
    demote: `verdict=0\n${each(reversed, ({ name, demote }) => `(${demote}\n) || { [ -s "$_notes.why" ] || explain '${name} did not stop'; verdict=2; }`)}\nexit $verdict`,
    kill: `verdict=1\n${each(reversed, ({ name, kill }) => `(${kill}\n)\n${tallyKill(name)}`)}\nexit $verdict`,
    restart: each(reversed, ({ name, clear }) => ifNamed(name, `(${clear}\n) || exit`)),
    running: `${each(parts, ({ isRunning }) => `(${isRunning}\n)\nanswer=$?; [ $answer = 1 ] || exit $answer`)}\nexit 1`,
    check: members.flatMap(syntaxChecks).join('\n'),
    programs: programsOf(members.flatMap(({ start, stop, running, kill }) => [start, stop, running, kill])),
  };
  const units = members.flatMap(({ systemd }) => systemd ?? []);
  return units.length > 0 ? overWholeService(scripts, units) : scripts;
}

/** The guard parses its own commands, but these are hidden from it in quotes. */
function syntaxChecks({ name, start, stop, running, kill }: Member): string[] {
  return Object.entries({ start, stop, running, kill }).flatMap(([key, text]) =>
    text === undefined ? [] : `printf '%s\\n' ${quote(text)} | sh -n || note syntax ${name}.${key}`,
  );
}

function tallyKill(name: string): string {
  return `case $? in 0) [ $verdict = 2 ] || verdict=0 ;; 1) ;; *) explain '${name} was not killed'; verdict=2 ;; esac`;
}

/** `clear` ends what is left of a member whose port has closed. */
function scriptsOf({ name, systemd, start, stop, running, kill }: Member) {
  if (systemd !== undefined) {
    const { running: isRunning, ...scripts } = unitScripts(quote(systemd));
    return { ...scripts, isRunning, clear: afterKill(scripts.kill) };
  }
  const knowing = (...steps: string[]) => [defineRunning(name, running), ...steps].join('\n');
  const demote = knowing(`${run(stop)} || ! running || exit 1`, AWAIT_EXIT);
  const killing = knowing(
    'running || exit 1',
    ...(kill === undefined ? ['exit 2'] : [run(kill), AWAIT_EXIT]),
  );
  return {
    promote: knowing(`running || ${run(start)}`),
    demote,
    kill: killing,
    clear: kill === undefined ? demote : afterKill(killing),
    isRunning: knowing('running'),
  };
}

function afterKill(kill = ''): string {
  return ` (${kill}\n)\n[ $? -le 1 ]`;
}

function run(text = ''): string {
  return `(eval ${quote(text)})`;
}
