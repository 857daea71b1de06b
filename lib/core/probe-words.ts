/** How a probe that cannot run is told to an operator. */
import type { ProbeError } from '../health/probe-errors.ts';
import type { ErrorCause } from '../health/reading.ts';
import { listed, naming } from './words.ts';

const REMEDIES: Record<ErrorCause, (node: string) => string> = {
  password: (node) =>
    `Give the probe's user a trust line for the watchers' subnets in pg_hba.conf on ${node}, above any other line that matches, and reload PostgreSQL.`,
  login: (node) =>
    `Check that the probe's user and database exist, that the user may connect and is within its connection limit, and that pg_hba.conf on ${node} trusts it from the watchers' subnets.`,
  query: () =>
    "Correct the probe's query and deploy, or create what it uses and grant that to the probe's user.",
  overload: (node) =>
    `Reduce the load on ${node}, or raise the limit that has been reached; Understudy does not fail over for this, since the load would follow.`,
  service: (node) => `Find the cause in the service's log on ${node}.`,
  'hadoop-user': () =>
    "Set the service's `user` to the daemon's account or to another Hadoop administrator, and deploy.",
  kerberos: () => 'Give the service its `kerberos` settings, and deploy.',
  jmx: (node) =>
    `Check \`webPort\` and \`tls\`, and that ${node} serves /jmx without a login; under SPNEGO, add /jmx to hadoop.http.authentication.kerberos.endpoint.whitelist.`,
  starting: (node) => `Wait for the daemon on ${node} to start; if this lasts, check \`webPort\`.`,
  certificate: (node) =>
    `Renew the certificate on ${node}, or deploy the \`ca\` that signed it and a name that it bears (\`serverName\`, or Hadoop's \`hosts\`).`,
  protocol: (node) =>
    `Check the probe's port, and that the service on ${node} speaks the probe's protocol there, with or without TLS as the probe does.`,
  position: (node) =>
    `Check the probe's path or query, and that the answer on ${node} is a whole number in either role.`,
  closed: (node) => `Check the probe's port, and start what should listen there on ${node}.`,
  blocked: (node) =>
    `Check that the routes, network ACLs, security groups and firewall let the watchers reach the probe's port on ${node}.`,
  slow: (node) => `Find what holds the answer up on ${node}, or raise \`failAfter.hung\`.`,
};

/** A watcher of a later release may give a cause that is not known here. */
export function probeRemedy({ cause }: ProbeError, node: string): string {
  return (cause && REMEDIES[cause]?.(node)) ?? "Find the cause in the watchers' log.";
}

/** "role and ready probes", or for a service set "health probe (web)". */
export function probesInWords({ probes, members }: Pick<ProbeError, 'probes' | 'members'>): string {
  return `${listed(probes)} probe${probes.length > 1 ? 's' : ''}${naming(members)}`;
}
