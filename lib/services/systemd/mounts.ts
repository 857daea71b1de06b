/**
 * Notes each mount that the boot wants, and that has failed or is still being tried, as in quarantine. It is tried again
 * only under a cold service: a warm one may be running on the empty directory, and mounting over that would hide it.
 * Snaps are mounted too, and one that is broken or being refreshed is seldom the service's.
 */
export function mountsScript(isCold: boolean): string {
  return `[ ! -d /run/systemd/system ] || for unit in $(systemctl list-units --type=mount --state=failed,activating --no-legend --plain | awk '!/^(snap|var-lib-snapd)-/ { print $1 }'); do
systemctl show -p WantedBy,RequiredBy -- "$unit" | grep -qE '[= ](local-fs|remote-fs|multi-user|graphical|default).target' || continue
note mount "$unit"
${isCold ? 'systemctl start --no-block -- "$unit"' : ''}
done`;
}
