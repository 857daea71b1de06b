# shellcheck shell=sh disable=SC2015,SC2034,SC2154
#
# Installs the responder and the group's checks, at an inspection. The document has also set:
#
#   responder responder_socket responder_service    the program and its units
#   check_names check_seconds                       the checks, and how long each may run
#   check_health check_role check_ready check_position

# For an inspection, the parameter `members` holds the watchers' subnets.
watchers=none
[ "$action" != inspect ] || watchers=$members members=none

# keep_file FILE TEXT: sets $changed if it had to write.
keep_file() {
  [ "$(cat "$1")" = "$2" ] && return
  changed=yes draft=${1%/*}/.draft.$$
  printf '%s\n' "$2" >"$draft" && flush "$draft" && mv -f "$draft" "$1" && flush "${1%/*}" && return
  rm -f "$draft"
  return 1
}

# Only the local cloud has a file with the environment of the group's commands.
keep_check() {
  eval "text=\$check_${1%%.*}"
  keep_file "$checks/$group/$1" "# $check_seconds
${UNDERSTUDY_ENVIRONMENT_FILE:+. \"$UNDERSTUDY_ENVIRONMENT_FILE\"}
export UNDERSTUDY_GROUP=$group UNDERSTUDY_NODE=$node
_action=check _ports='$ports' _stored=\"$stored\" _run=\"$run_dir\"
_is_running() {
${is_running:-exit 2}
}
$library
$text"
}

write_responder() {
  checks=$state_dir/checks.d units=${UNDERSTUDY_UNIT_DIR:-/etc/systemd/system}
  make_directory "$checks/$group" || return
  for name in $check_names; do keep_check "$name" || return; done
  for file in "$checks/$group"/*.*; do
    case " $check_names " in *" ${file##*/} "*) ;; *) rm -f "$file" ;; esac
  done
  keep_file "$checks/$group/watchers" "$(echo "$watchers" | tr , ' ')" &&
    keep_file "$checks/responder.sh" "checks=\"$checks\" run_root=\"$run_root\"
$responder" || return
  changed=''
  keep_file "$units/understudy-responder@.service" "$responder_service
ExecStart=-/bin/sh \"$checks/responder.sh\" %i" &&
    keep_file "$units/understudy-responder.socket" "$responder_socket"
}

install_responder() {
  [ "$watchers" != none ] || return 0
  socket=understudy-responder.socket
  restart="systemctl enable $socket && systemctl daemon-reload && systemctl restart $socket"
  # Several watchers inspect a new node at once, and one's restart may spoil another's.
  write_responder 2>/dev/null &&
    attempt responder "$timeout" "[ -z '$changed' ] && systemctl is-enabled $socket && systemctl is-active $socket ||
      { $restart; } || { sleep 1 && $restart; }" ||
    echo no-responder >>"$notes"
}
