/** What Hadoop's own code and default files add to a site's, for the settings that matter here. */

/** From Configuration and HdfsConfiguration. YarnConfiguration renames nothing that is read here. */
const RENAMED = new Map([
  ['fs.default.name', 'fs.defaultFS'],
  ['dfs.federation.nameservices', 'dfs.nameservices'],
  ['dfs.federation.nameservice.id', 'dfs.nameservice.id'],
  ['dfs.http.address', 'dfs.namenode.http-address'],
  ['dfs.https.address', 'dfs.namenode.https-address'],
  ['dfs.name.dir', 'dfs.namenode.name.dir'],
  ['dfs.name.edits.dir', 'dfs.namenode.edits.dir'],
]);

/** Those that other values are commonly made from. */
export const DEFAULTS = new Map([
  ['hadoop.tmp.dir', '/tmp/hadoop-${user.name}'],
  ['dfs.namenode.name.dir', 'file://${hadoop.tmp.dir}/dfs/name'],
  ['dfs.namenode.edits.dir', '${dfs.namenode.name.dir}'],
  ['yarn.resourcemanager.hostname', '0.0.0.0'],
]);

/** Hadoop renames whole keys only, so a deprecated key with a nameservice after it means nothing. */
export function currentName(key: string): string {
  return RENAMED.get(key) ?? key;
}
