import dns, { type Answer } from 'dns-packet';
import type { Route53Model } from '../../../lib/local/model/route53.ts';

const NO_SUCH_NAME = 3;

/** Answers a DNS query with what Route 53's name servers have now. It throws on what is no query. */
export function answerQuery(route53: Route53Model, query: Buffer): Buffer {
  const { id, questions = [] } = dns.decode(query);
  const [{ name, type } = { name: '', type: undefined }] = questions;
  const answers = [...route53.zones.values()]
    .flatMap(({ served }) => [...served.values()])
    .filter(({ Name, Type }) => Type === 'A' && Name === `${name.toLowerCase()}.`)
    .flatMap(({ TTL: ttl, ResourceRecords = [] }) =>
      ResourceRecords.map(({ Value: data = '' }): Answer => ({ type: 'A', name, ttl, data })),
    );
  return dns.encode({
    id,
    type: 'response',
    flags: dns.AUTHORITATIVE_ANSWER | dns.RECURSION_AVAILABLE | (answers.length > 0 ? 0 : NO_SUCH_NAME),
    questions,
    answers: type === 'A' ? answers : [],
  });
}
