#!/bin/sh
# Turns NAT on, and makes a client of it on this machine: a network namespace whose only way out is to be forwarded.
set -eu
way_out=$(ip -o route show default | awk '{ print $5; exit }')
echo 1 >/proc/sys/net/ipv4/ip_forward
nft "add table ip nat; flush table ip nat
  add chain ip nat out { type nat hook postrouting priority srcnat; }
  add rule ip nat out oifname $way_out masquerade"

[ ! -e /run/netns/client ] || exit 0
ip netns add client
ip link add to-client up type veth peer eth0 netns client
ip address add 169.254.200.1/30 dev to-client
ip -n client address add 169.254.200.2/30 dev eth0
ip -n client link set eth0 up
ip -n client route add default via 169.254.200.1
