#!/bin/sh
# boot.sh IMAGE DIRECTORY [OPTION...]: boots the image with systemd as PID 1, and keeps its changes in the directory.
# Run it in a mount namespace of its own. It ends with the container, or when its input is closed.
set -e
image=$1 directory=$2
shift 2
mkdir -p "$directory/changes" "$directory/work" "$directory/root"
mount -t overlay overlay -o "lowerdir=$image,upperdir=$directory/changes,workdir=$directory/work" "$directory/root"
# nspawn keeps a lock and a tunnel for mounts there.
mount -t tmpfs tmpfs /run

groups=''
for hierarchy in /sys/fs/cgroup /sys/fs/cgroup/systemd /sys/fs/cgroup/unified; do
  [ ! -e $hierarchy/cgroup.procs ] || groups="$groups $hierarchy/understudy-test-$$"
done
mkdir $groups
# systemd may remove a cgroup while they are being read.
members() { find $groups -name cgroup.procs -exec cat {} + 2>/dev/null || :; }

(
  for group in $groups; do echo 0 >"$group/cgroup.procs"; done
  exec systemd-nspawn --quiet --boot --directory "$directory/root" --machine "node-$$" \
    --register=no --keep-unit --console=passive --link-journal=no --resolv-conf=off --timezone=off "$@"
) </dev/null &
until pgrep -P $! -x systemd; do
  kill -0 $! || break
  sleep 0.05
done
exec >&-
cat >/dev/null
while pids=$(members) && [ -n "$pids" ]; do kill -s KILL $pids 2>/dev/null || :; sleep 0.05; done
find $groups -depth -type d -exec rmdir {} +
