import { DOMParser, type Element } from '@xmldom/xmldom';
import { problemAt } from './description.ts';

const MAX_DEPTH = 32;

/** What may hold a "<" that starts no tag. */
const OPAQUE =
  /<!--[^]*?(?:-->|$)|<!\[CDATA\[[^]*?(?:]]>|$)|<\?[^]*?(?:\?>|$)|<!(?:[^<>"']+|"[^"]*"|'[^']*')*/;
const TAG = /<[^<>"']*(?:(?:"[^<"]*"|'[^<']*')[^<>"']*)*>/;
const MARKUP = new RegExp(`${OPAQUE.source}|(${TAG.source})`, 'g');

/** The parser neither expands nor fetches the entities that a document declares. */
export function parseXml(file: string, bytes: Buffer): Element {
  const text = decoderFor(bytes).decode(bytes);
  if (text.includes('\0'))
    throw problemAt({ file }, 'not UTF-8 text, perhaps UTF-16; save the file as UTF-8');
  checkDepth(file, text);
  let problem = problemAt({ file }, 'is empty; a site file holds one <configuration>');
  const onError = (_level: string, cause: string, { locator }: { locator?: { lineNumber?: number } }) => {
    // Text in another encoding does no harm in a comment. In a value that is used, it is refused later.
    if (cause.includes('replacement character')) return;
    const remedy = cause.startsWith('entity not found') ? 'write its text in its place' : 'correct it';
    const message = `not XML that can be read (${cause.slice(0, 120).replace(/[^ -~]+/g, ' ')}); ${remedy}`;
    problem = problemAt({ file, line: locator?.lineNumber || undefined }, message);
    throw problem;
  };
  try {
    const root = text.trim() && new DOMParser({ onError }).parseFromString(text, 'text/xml').documentElement;
    if (root) return root;
  } catch {
    // The parser wraps what onError threw.
  }
  throw problem;
}

/** By the byte order mark, or else by the declaration. */
function decoderFor(bytes: Buffer) {
  const head = bytes.toString('latin1', 0, 200);
  if (head.startsWith('\xFF\xFE')) return new TextDecoder('utf-16le');
  if (head.startsWith('\xFE\xFF')) return new TextDecoder('utf-16be');
  // A declaration that can be read byte by byte is not in UTF-16, whatever it says.
  const [, declared] = /^<\?xml[^>]* encoding\s*=\s*["'](?!utf)([\w-]+)/i.exec(head) ?? [];
  try {
    return new TextDecoder(declared);
  } catch {
    // In an encoding that Node lacks, ASCII still reads rightly. Anything else is refused where it is used.
    return new TextDecoder();
  }
}

/** The parser has no limit of its own, and deep nesting costs it minutes or the whole heap. */
function checkDepth(file: string, text: string): void {
  let depth = 0;
  for (const { 1: tag, index } of text.matchAll(MARKUP)) {
    if (tag === undefined || tag.endsWith('/>')) continue;
    depth += tag.startsWith('</') ? -1 : 1;
    if (depth <= MAX_DEPTH) continue;
    const line = text.slice(0, index).split('\n').length;
    const message = `nested more than ${MAX_DEPTH} deep, which is the limit; look for tags that are not closed`;
    throw problemAt({ file, line }, message);
  }
}
