#!/bin/busybox sh
# shellcheck shell=sh
#
# The guest's first process. It brings up the network, and then runs the scripts that are sent to port 2222,
# as the SSM agent would. The reply is the exit status on a line of its own, and then the standard output.

if [ "$1" = serve ]; then
  cat >"/tmp/$$.sh"
  sh "/tmp/$$.sh" </dev/null >"/tmp/$$.out" 2>/dev/console
  echo $?
  cat "/tmp/$$.out"
  exec rm "/tmp/$$.sh" "/tmp/$$.out"
fi

set -e
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /dev /proc /sys /tmp /run /var/lib
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
depmod
modprobe -a virtio_pci virtio_net

# These are the addresses of QEMU's user-mode network.
ip link set lo up
ip link set eth0 up
ip address add 192.168.76.15/24 dev eth0
ip route add default via 192.168.76.2

echo 'The guest is up.'
exec nc -ll -p 2222 -e /init serve
