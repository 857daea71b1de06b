export function naming(members: string[] | undefined): string {
  return members ? ` (${listed(members)})` : '';
}

export function listed(items: string[]): string {
  return items.length < 2 ? items.join('') : `${items.slice(0, -1).join(', ')} and ${items.at(-1)}`;
}

/** An error message, fit to stand inside a sentence. */
export function quoted(message: string): string {
  return message.replaceAll(/\s+/g, ' ').trim().slice(0, 200).replace(/\.$/, '');
}

/** In UTC, like CloudWatch's logs, so that readers in different time zones see the same time. */
export function timeInWords(at: number): string {
  return `${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
