/** The words that tell an operator about a probe that cannot run. */
import { listed, naming } from '../base/words.ts';
import type { ProbeError } from '../health/probe-errors.ts';
import type { CommonCause } from '../health/reading.ts';
import type { Remedies } from '../kinds/probes/common/kind.ts';
import { REMEDIES_OF_KINDS } from '../kinds/probes/index.ts';

const REMEDIES: Record<CommonCause, (node: string) => string> = {
  overload: (node) =>
    `Reduce the load on ${node}, or raise the limit that has been reached; Understudy does not fail over for this, since the load would follow.`,
  service: (node) => `Find the cause in the service's log on ${node}.`,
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
  query: () =>
    "Correct the probe's query and deploy, or create what it uses and grant that to the probe's user.",
  parameter: () =>
    "Check that the parameter is a SecureString in the controller's account and region, that its key's policy lets the watchers' role decrypt, and that the watchers can reach SSM.",
  secret: (node) =>
    `Put the value that ${node} expects in the parameter, and check that the probe's user exists there. The watchers read it again by themselves.`,
};

const ALL_REMEDIES: Remedies = { ...REMEDIES, ...REMEDIES_OF_KINDS };

/** A watcher of a later release may give a cause that is not known here. */
export function probeRemedy({ cause }: ProbeError, node: string): string {
  return (cause && ALL_REMEDIES[cause]?.(node)) ?? "Find the cause in the watchers' log.";
}

/** "role and ready probes", or for a service set "health probe (web)". */
export function probesInWords({ probes, members }: Pick<ProbeError, 'probes' | 'members'>): string {
  return `${listed(probes)} probe${probes.length > 1 ? 's' : ''}${naming(members)}`;
}
