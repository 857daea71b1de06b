/**
 * Notes each mount that has failed or is still being tried, as after a boot in quarantine. It is tried again only under a
 * cold service: a warm one may be running on the empty directory, and mounting over that would hide it.
 */
export function mountsScript(isCold: boolean): string {
  return `[ -d /run/systemd/system ] && mounts=$(systemctl list-units --type=mount --state=failed,activating --no-legend --plain)
for unit in $(printf '%s\\n' "$mounts" | awk '$1 !~ /^(dev|proc|run|sys)-/ { print $1 }'); do
note mount "$unit"
${isCold ? 'systemctl start --no-block -- "$unit"' : ''}
done`;
}
