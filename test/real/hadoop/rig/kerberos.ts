import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import type { Place } from './site.ts';

const REALM = 'RIG.TEST';
const PASSWORD = 'throwaway';

/** A realm with one principal for the NameNodes and their clients, and a certificate for their web ports. */
export function kerberosRig(directory: string, kdc: Place, nameNodeIps: string[]) {
  const path = (name: string) => join(directory, name);
  const principal = `${userInfo().username}/rig@${REALM}`;
  const [config, keytab] = [path('krb5.conf'), path('nn.keytab')];
  mkdirSync(directory, { recursive: true });
  writeFileSync(
    config,
    `[libdefaults]
default_realm = ${REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
[realms]
${REALM} = {
  kdc = ${kdc.host}:${kdc.port}
  kdc_listen = ${kdc.host}:${kdc.port}
  kdc_tcp_listen = ${kdc.host}:${kdc.port}
  database_name = ${path('principals')}
  key_stash_file = ${path('stash')}
}
`,
  );
  const env = {
    KRB5_CONFIG: config,
    KRB5_KDC_PROFILE: config,
    HADOOP_OPTS: `-Djava.security.krb5.conf=${config}`,
  };
  const names = nameNodeIps.map((ip) => `IP:${ip}`).join();
  return {
    env,
    principal,
    keytab,
    certificate: path('web.crt'),
    /** Run once, before anything else. */
    create: `cd ${directory} && PATH=$PATH:/usr/sbin
kdb5_util create -s -r ${REALM} -P ${PASSWORD} &&
kadmin.local addprinc -randkey ${principal} && kadmin.local ktadd -k ${keytab} ${principal} &&
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=rig -addext subjectAltName=${names} -keyout web.key -out web.crt &&
openssl pkcs12 -export -inkey web.key -in web.crt -out web.p12 -passout pass:${PASSWORD}`,
    kdc: { ...kdc, start: 'PATH=$PATH:/usr/sbin exec krb5kdc -n' },
    logIn: `export KRB5CCNAME=FILE:${path('client.cache')} && kinit -k -t ${keytab} ${principal}`,
    files: {
      'core-site.xml': { 'hadoop.security.authentication': 'kerberos' },
      'ssl-server.xml': {
        'ssl.server.keystore.type': 'pkcs12',
        'ssl.server.keystore.location': path('web.p12'),
        'ssl.server.keystore.password': PASSWORD,
      },
    },
    settings: {
      'dfs.namenode.kerberos.principal': principal,
      'dfs.namenode.keytab.file': keytab,
      'dfs.web.authentication.kerberos.principal': principal,
      'dfs.web.authentication.kerberos.keytab': keytab,
      'dfs.block.access.token.enable': true,
      'dfs.http.policy': 'HTTPS_ONLY',
    },
  };
}
