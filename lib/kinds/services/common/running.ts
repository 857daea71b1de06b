import { quote } from '../../../guard/shell.ts';

/**
 * Defines the shell function `running` from a user's command. pgrep says "no" with 1, and init scripts with 3. Anything
 * else proves nothing, so it ends the script.
 */
export function defineRunning(name: string, text = ''): string {
  return `running() {
(eval ${quote(text)}) >/dev/null
case $? in 0) return 0 ;; 1 | 3) return 1 ;; *) give_up 'cannot tell whether ${name} runs' ;; esac
}`;
}
