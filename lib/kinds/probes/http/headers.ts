/** The headers that a user may add to a request. */
import { z } from 'zod';
import { NAME_THE_SECRET, secret } from '../common/settings.ts';

const MAX_HEADERS = 16;
const NAME = /^[A-Za-z0-9][\w!#$%&'*+.^`|~-]{0,63}$/;
/** These would change where the request ends, or how the answer is sent. */
const RESERVED = /^(?:connection|content-length|transfer-encoding|te|upgrade|expect|accept-encoding)$/i;
const CREDENTIAL = /authorization|cookie|password|secret|token|api[-_]?key/i;

/** Above all it has no line break, which would begin another header. */
export function isHeaderValue(text: string): boolean {
  return /^[\t -~]*$/.test(text);
}

export const headers = z
  .record(
    z.string().regex(NAME, 'not the name of a header; use letters, digits and "-"'),
    z.union([z.string().max(1024), secret], 'write text, or { parameter: /its/name } for a secret'),
  )
  .superRefine((byName, context) => {
    const names = Object.keys(byName).map((name) => name.toLowerCase());
    if (names.length > MAX_HEADERS)
      context.addIssue({ code: 'custom', message: `too many; give at most ${MAX_HEADERS}` });
    for (const [index, [name, value]] of Object.entries(byName).entries()) {
      const report = (message: string) => context.addIssue({ code: 'custom', path: [name], message });
      if (RESERVED.test(name)) report('the probe decides this header itself; remove it');
      else if (names.indexOf(name.toLowerCase()) < index)
        report('given twice, in different case; remove one');
      else if (typeof value !== 'string') continue;
      else if (CREDENTIAL.test(name)) report(NAME_THE_SECRET);
      else if (!isHeaderValue(value))
        report('has a line break or another character that is not printable ASCII; remove it');
    }
  });
