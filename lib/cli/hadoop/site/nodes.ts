/** What reading a NameNode and reading a ResourceManager have in common. */
import { quote } from '../../../base/problems.ts';
import type { HaNode } from './description.ts';
import type { Address, Settings } from './settings.ts';

const AUTHENTICATION = 'hadoop.security.authentication';

/** Reads a list of nameservices or of node ids, which become parts of keys and of commands. */
export function idsIn(settings: Settings, key: string, limit: number): string[] {
  const ids = settings.list(key);
  if (ids.length > limit)
    throw settings.problem(
      key,
      `lists ${ids.length}, past the limit of ${limit}; choose some with --define ${key}=A,B`,
    );
  const odd = ids.find((id) => !/^\w[\w.-]*$/.test(id));
  if (odd === undefined) return ids;
  throw settings.problem(
    key,
    `${quote(odd)} is not a name; use letters and digits, with commas between names`,
  );
}

/** An address by which others reach the node. */
export function nodeAddress(settings: Settings, key: string, defaultPort: number): Address {
  const address = settings.address(key, defaultPort);
  if (!['0.0.0.0', '::'].includes(address.host)) return address;
  throw settings.problem(key, `${address.host} names no host; give the node's own name or address`);
}

/** Where the daemon's web port is set, and what it is by default. */
interface WebKeys {
  policy: string;
  http: [key: string, port: number];
  https: [key: string, port: number];
}

export function loginOf(
  settings: Settings,
  keys: { principal: string; keytab: string; defaultKeytab?: string },
  web: WebKeys,
): Pick<HaNode, 'kerberos'> {
  const method = settings.text(AUTHENTICATION)?.toLowerCase() ?? 'simple';
  if (method === 'simple') return {};
  if (method !== 'kerberos') {
    throw settings.problem(AUTHENTICATION, `is ${quote(method)}; only simple and kerberos are supported`);
  }
  const principal = settings.required(
    keys.principal,
    "the daemon's principal, since the cluster uses Kerberos",
  );
  const keytab = keytabOf(settings, keys.keytab, keys.defaultKeytab);
  const isSecure = settings.text(web.policy)?.toUpperCase() === 'HTTPS_ONLY';
  const [key, usual] = isSecure ? web.https : web.http;
  const port = settings.port(key, usual) ?? usual;
  return { kerberos: { principal, keytab, web: { port, isSecure } } };
}

/** A relative path starts at the daemon's working directory, which the files do not name. */
function keytabOf(settings: Settings, key: string, usual: string | undefined): string {
  const wanted = "the keytab's absolute path on the nodes";
  const path =
    settings.text(key) ?? usual ?? settings.required(key, `${wanted}, since the cluster uses Kerberos`);
  if (path.startsWith('/')) return path;
  throw settings.problem(
    key,
    `${quote(path)} is a relative path; give ${wanted}, with --define ${key}=VALUE`,
  );
}
