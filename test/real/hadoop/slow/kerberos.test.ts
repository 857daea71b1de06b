import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { setEnv } from '../../../support/cli.ts';
import { hdfsRig, NAMESERVICE } from '../rig/hdfs.ts';
import { kerberosRig } from '../rig/kerberos.ts';
import { startDaemon } from '../rig/site.ts';
import { deployDaemons, prepare, report, SLOW } from '../support.ts';

test(
  'NameNodes with Kerberos and HTTPS are moved by the command line, and safe mode bars that',
  SLOW,
  async () => {
    const { rig, directory, nodes, ips, installation } = await prepare(['nn1', 'nn2']);
    const other = await rig.addHost();
    const realm = kerberosRig(join(rig.directory, 'realm'), { host: other.ip, port: 88 }, ips);
    setEnv(realm.env);
    const run = (command) => other.run(command, { env: realm.env });
    await run(realm.create);
    await startDaemon(other, realm.kdc, realm.env);

    const edits = join(rig.directory, 'edits');
    mkdirSync(edits);
    const hdfs = await hdfsRig(directory, {
      journalNode: { host: other.ip, port: 8485 },
      nameNodes: ips.map((host) => ({ host, port: 8020 })),
      settings: { ...realm.settings, 'dfs.namenode.shared.edits.dir': `file://${edits}` },
      files: realm.files,
    });
    await run(hdfs.format);
    const { principal, keytab } = realm;
    const kerberos = {
      principal,
      keytab,
      webPort: 8021,
      tls: { ca: readFileSync(realm.certificate, 'utf8') },
    };
    const hosts = { nn1: ips[0], nn2: ips[1] };
    const service = {
      hdfs: { ...installation, sharedEdits: 'directory', nameservice: NAMESERVICE, hosts, kerberos },
    };
    // On a busy machine, each of the command line's JVMs can take ten seconds.
    const group = await deployDaemons(rig, 'ns', hdfs.nameNodes, {
      nodes,
      service,
      timeouts: { demote: '2m' },
    });
    const asClient = (words) => run(`${realm.logIn} && ${hdfs.bin}/hdfs ${words}`);
    const from = await group.untilSteady();
    const to = from === 'nn1' ? 'nn2' : 'nn1';
    await asClient('dfs -mkdir /before');

    await asClient(`dfsadmin -fs hdfs://${hosts[to]}:8020 -safemode enter`);
    await group.until((status) => expect(status.nodes[to].obstacle).toContain('safe mode'));
    expect(await group.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'refused', active: from });
    await asClient(`dfsadmin -fs hdfs://${hosts[to]}:8020 -safemode leave`);
    await group.untilSteady(from);

    let since = Date.now();
    expect(await group.ask({ verb: 'switchover' })).toMatchObject({ outcome: 'done', active: to });
    expect(new Set(group.commandsSince(since))).toEqual(new Set(['demote', 'promote']));
    await report('switchover', since, group);
    await group.untilSteady(to);
    await asClient('dfs -mkdir /between');

    since = Date.now();
    await group.cloud.fault('ns', to, 'crash');
    await group.untilSteady(from);
    await report('crash', since, group);
    expect(await asClient('dfs -ls /')).toMatch(/\/before\n.*\/between\n/);
  },
);
