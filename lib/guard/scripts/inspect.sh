# shellcheck shell=sh disable=SC2015,SC2154
#
# The `inspect` action, which tries ahead of need all that a takeover will ask of this node.

inspect() {
  load_state
  # A timeout of one second marks a roll call, which asks only whether the node is there.
  [ "$timeout" -gt 1 ] || finish_inspection
  job_files=$run_dir/inspect.$self log=$run_dir/inspect.$self.log notes=$run_dir/inspect.$self.notes
  make_directory "$state_dir" 2>/dev/null
  [ "$leased" = no ] || keep_copy 2>/dev/null
  [ -z "${responder:-}" ] || install_responder
  tend_addresses
  rehearse >>"$notes" 2>/dev/null
  if [ -n "$is_running" ]; then
    attempt running "$timeout" "$is_running"
    case $status in
      0) echo 'running yes' >>"$notes" ;;
      1) echo 'running no' >>"$notes" ;;
      *) damage=${damage:-$problem} ;;
    esac
  fi
  attempt check "$timeout" "$on_check" || echo unchecked >>"$notes"
  clear_old_inspections 2>/dev/null
  finish_inspection
}

finish_inspection() {
  trap '[ -z "$notes" ] || rm -f "$job_files".*' EXIT
  [ -z "$damage" ] || reply failed "$damage"
  reply 'done'
}

keep_copy() {
  cat "$0" >"$stored.guard.$$" && flush "$stored.guard.$$" && mv -f "$stored.guard.$$" "$stored.guard" ||
    rm -f "$stored.guard.$$"
}

# Prints a note for each thing that does not work.
rehearse() {
  replace_file "$stored.trial.$$" trial || echo "unwritable $state_dir"
  rm -f "$stored.trial.$$" "$stored.trial.$$.new"
  for program in awk cat date find grep sleep tail; do command -v $program >/dev/null || echo "no-tool $program"; done
  for program in $programs; do command -v "$program" >/dev/null || echo "no-program $program"; done
  for name in promote demote kill rejoin restart repoint fence_peer; do
    eval "printf '%s\n' \"\$on_$name\"" | sh -n || echo "syntax $name"
  done
}

# The SSM agent keeps a directory for each command for two weeks, with a copy of this script in it.
clear_old_inspections() {
  case $0 in /*/document/orchestration/*/_script.sh) ;; *) return ;; esac
  commands=${0%%/document/orchestration/*}/document/orchestration
  id=${0#"$commands"/}
  make_directory "$stored.inspections" && true >"$stored.inspections/${id%%/*}"
  for mark in $(cd "$stored.inspections" && find . -type f -name '*-*-*-*-*' -mmin +10); do
    rm -rf "${commands:?}/${mark#./}" "$stored.inspections/$mark"
  done
}
