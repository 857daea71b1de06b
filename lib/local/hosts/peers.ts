import type { Peer, Place } from './host.ts';

/** Tells a group's processes where each of its nodes is. */
export function peerVariables(peers: Peer[], place: Place): Record<string, string> {
  const variables: Record<string, string> = {};
  for (const peer of peers) {
    const name = peer.node.replaceAll('-', '_');
    variables[`HOST_${name}`] = peer.host;
    // For a node named 80, this would be taken for the host's own port 80.
    if (/\D/.test(name)) variables[`PORT_${name}`] = reach(peer, peer.servicePort, place);
    for (const port of peer.ports) variables[`PORT_${name}_${port}`] = reach(peer, port, place);
  }
  return variables;
}

/** Tells a command how to reach the node that its UNDERSTUDY_ACTIVE_IP names. */
export function activeVariables(peers: Peer[], place: Place, activeIp?: string): Record<string, string> {
  const active = peers.find(({ privateIp }) => privateIp === activeIp);
  if (!active) return {};
  return {
    UNDERSTUDY_ACTIVE_HOST: active.host,
    UNDERSTUDY_ACTIVE_PORT: reach(active, active.servicePort, place),
  };
}

function reach({ links }: Peer, port: number, place: Place): string {
  return String(links.get(port) ?? place.portFor(port) ?? '');
}
