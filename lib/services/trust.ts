import { createSecureContext, type SecureContext } from 'node:tls';

/** Building a context parses its certificates, which costs more than a handshake. */
const contexts = new Map<string | undefined, SecureContext>();

/** Trusts these certificates, or else the public roots. */
export function trusting(ca: string | undefined): SecureContext {
  const context = contexts.get(ca) ?? createSecureContext({ ca });
  contexts.set(ca, context);
  return context;
}
