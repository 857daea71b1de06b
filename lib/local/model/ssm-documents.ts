/** What SSM and its agent make of a document and the parameters that it is sent with. */
import { HOUR, SECOND } from '../../base/time.ts';
import { AwsError } from './errors.ts';
import type { CommandDocument, DocumentRun } from './machines.ts';

export function prepare(
  commandId: string,
  documentName: string,
  document: CommandDocument,
  given: Record<string, string[]>,
): DocumentRun {
  const parameters = resolveParameters(document, given);
  const substitute = (text: string) =>
    text.replace(/\{\{ *(\w+) *\}\}/g, (whole, name: string) => parameters[name] ?? whole);
  const inputs = document.mainSteps[0]?.inputs;
  const seconds = Number(substitute(String(inputs?.timeoutSeconds)));
  return {
    commandId,
    documentName,
    parameters,
    script: () => substitute(inputs?.runCommand?.join('\n') ?? ''),
    // The agent silently replaces a timeout that is out of range.
    timeoutMs: seconds >= 5 && seconds <= 172_800 ? seconds * SECOND : HOUR,
  };
}

function resolveParameters({ parameters = {} }: CommandDocument, given: Record<string, string[]>) {
  const invalid = (name: string) => new AwsError('InvalidParameters', `Parameter "${name}" is not valid.`);
  const unknown = Object.keys(given).find((name) => !(name in parameters));
  if (unknown !== undefined) throw invalid(unknown);
  const resolved: Record<string, string> = {};
  for (const [name, { default: fallback, allowedPattern, allowedValues }] of Object.entries(parameters)) {
    const value = given[name]?.[0] ?? fallback;
    if (value === undefined || allowedValues?.includes(value) === false) throw invalid(name);
    if (allowedPattern !== undefined && !new RegExp(allowedPattern).test(value)) throw invalid(name);
    resolved[name] = value;
  }
  return resolved;
}
