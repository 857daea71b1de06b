/** Turns a user's command into a check, which exits 0 for yes, 1 for no, and 3 if the service is not running. */
import { quote } from '../../../guard/shell.ts';

/**
 * What a failing command shows. `no`: that the answer is no. The others are for a cold service's health, where it may
 * also be that the service is stopped. Then the service's `running` script can tell, or else the node's `history`.
 */
export type Failure = 'no' | 'running' | 'history';

/**
 * The service is taken to run if the guard's last command may have left it running, which sets $_last, or if it has
 * passed the check since that command. A pass is recorded as a stamp that names the command. A boot erases both.
 */
const STAMP = `read -r _guard _ _last <"$_run/job"
case $_last in demote | fence | kill | rejoin) [ ! -e "$_stored.demoted" ] || _last='' ;; esac
read -r _passed <"$_run/passed"
_stamp="at $_guard$_last."`;

const AROUND: Record<Failure, { before?: string; passed?: string; failed: string }> = {
  no: { failed: 'exit 1' },
  running: { failed: '(_is_running); case $? in 0) exit 1 ;; 1) exit 3 ;; esac; exit 2' },
  history: {
    before: STAMP,
    passed: '[ "$_passed" = "$_stamp" ] || { mkdir -p "$_run" && echo "$_stamp" >"$_run/passed"; }',
    failed: '[ -n "$_last" ] || [ "$_passed" = "$_stamp" ] || exit 3; exit 1',
  },
};

/** The text is evaluated, and so is in no process's arguments, where `pgrep -f` would find it. */
export function commandScript(command: string, failure: Failure): string {
  const { before = '', passed = '', failed } = AROUND[failure];
  return `_command=${quote(command)}
${before}
(eval "$_command")
_status=$?
case $_status in
0) ${passed}
exit 0 ;;
2) printf '%s\\n' "$_command" | sh -n || give_up 'sh cannot parse the command' ;;
126 | 127) give_up "the command exited with $_status, so a program is missing or cannot be run" ;;
129 | 1[3-5]?) give_up "a signal ended the command, with status $_status" ;;
esac
${failed}`;
}
