import { posix } from 'node:path';
import { parse } from 'shell-quote';

/** Programs whose success says nothing about another host. */
const IDLE = new Set([
  ':',
  'true',
  'echo',
  'printf',
  'logger',
  'sleep',
  'date',
  'tee',
  'cat',
  'touch',
  'mail',
]);
/** Words that stand around the program that decides the status. */
const FILLER = /^(?:[(){}]|then|else|fi|do|done|sudo|env|exec|command|builtin|nohup|time|-\w+|\w+=.*)$/;
/** Programs that run their remaining arguments, or their last argument, as a command. */
const RUNNERS = new Set(['sh', 'bash', 'dash', 'su', 'ssh', 'eval', 'timeout']);
/** An escape, a quotation, a comment, an operator that a line may end in, or a line break. */
const LEXEME = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"|(?<=^|\s)#.*|(&&|\|\|?)\s+|\n/g;

/**
 * Whether a command's exit status hides the failure of whatever it does. It errs toward yes, and cannot see
 * into a script.
 */
export function isAlwaysTrue(command: string): boolean {
  const lists = split(tokensOf(command), ';').filter((list) => !list.every((word) => FILLER.test(word)));
  const last = lists.at(-1) ?? [];
  if (last.at(-1) === '&') return true;
  const [first = [], ...others] = split(last, '||').map((branch) => split(branch, '&&').map(cannotFail));
  return others.reduce(
    (before, [alternative, ...rest]) => (before || alternative === true) && rest.every(Boolean),
    first.every(Boolean),
  );
}

function cannotFail(pipeline: string[]): boolean {
  const words = split(pipeline, '|').at(-1) ?? [];
  const [path = ':', ...rest] = words.filter((word) => !FILLER.test(word));
  const program = posix.basename(path);
  if (program === 'exit') return rest[0] === '0';
  const last = rest.at(-1);
  return IDLE.has(program) || (RUNNERS.has(program) && last !== undefined && isAlwaysTrue(last));
}

/** Joins the lines and drops comments. The parser reads a line break as a space, and a comment to the very end. */
function onOneLine(script: string): string {
  return script.replace(LEXEME, (lexeme, operator?: string) => {
    if (operator !== undefined) return `${operator} `;
    if (lexeme === '\n') return ' ; ';
    return lexeme === '\\\n' || lexeme.startsWith('#') ? '' : lexeme;
  });
}

/** Words and operators, without redirections. */
function tokensOf(command: string): string[] {
  let tokens;
  try {
    tokens = parse(onOneLine(command), (name) => `$${name}`);
  } catch {
    return [command];
  }
  const words = tokens.map((token) => {
    if (typeof token === 'string') return token;
    return 'pattern' in token ? token.pattern : 'op' in token ? token.op : '';
  });
  const isRedirection = (word = '') => /^[<>]+&?$/.test(word);
  return words.filter(
    (word, index) =>
      !isRedirection(word) &&
      !isRedirection(words[index - 1]) &&
      !(/^[12&]$/.test(word) && isRedirection(words[index + 1])),
  );
}

function split(words: string[], separator: string): string[][] {
  const parts: string[][] = [[]];
  for (const word of words) {
    if (word === separator) parts.push([]);
    else parts.at(-1)?.push(word);
  }
  return parts;
}
