# shellcheck shell=sh disable=SC2015,SC2154
#
# AWS delivers a private or routed address to an instance, but the instance ignores it until it is configured there.
# Only the active gets it, since a standby may be copying from that very address.
# The file `addresses` in the run directory lists those that the node is to have.

network() {
  PATH=$PATH:/usr/sbin:/sbin ip -o -4 "$@" 2>/dev/null
}

has_address() {
  [ -n "$(network address show to "$1")" ]
}

# The label tells ours from one that the node's owner has configured.
change_address() {
  network address "$1" "$2/32" dev lo label lo:understudy
}

add_addresses() {
  for address; do has_address "$address" || change_address add "$address" || lacking=$address; done
}

# route_addresses add|del: a local route lets a service bind to the address, and leaves `promote` free to add it itself.
route_addresses() {
  for address in $addresses; do network route "$1" local "$address" dev lo table local proto static; done
}

# shellcheck disable=SC2086
take_addresses() {
  read_line "$run_dir/addresses" kept && [ "$kept" != "$addresses" ] && drop_addresses "$addresses"
  [ -n "$addresses" ] || return 0
  echo "$addresses" >"$run_dir/addresses"
  lacking=''
  add_addresses $addresses
  [ -z "$lacking" ] || echo "no-address $lacking" >>"$notes"
  read_line "$run_dir/keeper" keeper && is_alive "$keeper" || { (exec </dev/null >/dev/null 2>&1 && keep_addresses) & }
}

# A restart of the network drops them.
# shellcheck disable=SC2086
keep_addresses() {
  identify self && echo "$identity" >"$run_dir/keeper"
  while sleep 1 && read_line "$run_dir/keeper" keeper && [ "$keeper" = "$identity" ]; do
    read_line "$run_dir/addresses" kept || break
    add_addresses $kept
    # The node may have stepped down meanwhile.
    [ -e "$run_dir/addresses" ] || for address in $kept; do change_address del "$address"; done
  done
}

# drop_addresses [SPARED]
drop_addresses() {
  route_addresses del
  read_line "$run_dir/addresses" kept || return 0
  rm -f "$run_dir/addresses" "$run_dir/keeper"
  for address in $kept; do
    case " ${1:-} " in *" $address "*) ;; *) change_address del "$address" ;; esac
  done
}

# An inspection names the active, since one that was adopted, or promoted by Hadoop's protocol, has had no `promote`.
tend_addresses() {
  trial=127.85.$(($$ / 256 % 256)).$(($$ % 256))
  [ -z "$addresses" ] || { change_address add $trial; change_address del $trial; } ||
    echo "no-address ${addresses%% *}" >>"$notes"
  [ -n "$addresses" ] || [ -e "$run_dir/addresses" ] || return 0
  [ "$active_ip" != none ] && [ "$(date +%s)" -le "$deadline" ] && ! is_behind "$epoch" 2 || return 0
  if has_address "$active_ip"; then take_addresses; else drop_addresses; fi
}
