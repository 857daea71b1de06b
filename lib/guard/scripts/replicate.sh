# shellcheck shell=sh disable=SC2015,SC2034,SC2154
#
# The `replicate` action, which tells the active whom to wait for. The document has also set:
#
#   order           SERIAL,ORDER,STANDBY,KEPT
#   on_replicate    the service's command
#
# The table is right about the synchronous standby only if no order is obeyed after a later one.

replicate() {
  IFS=, read -r serial UNDERSTUDY_ORDER UNDERSTUDY_STANDBY UNDERSTUDY_KEPT <<END
$order
END
  is_number "$serial" || reply failed 'a parameter is malformed'
  export UNDERSTUDY_ORDER UNDERSTUDY_STANDBY UNDERSTUDY_KEPT
  admit_order
  job_files=$run_dir/job.$self notes=$run_dir/job.$self.notes
  run replicate "$on_replicate"
  printf '%s\n' "$epoch.$order $outcome $detail" >"$run_dir/replicate.outcome"
  reply "$outcome" "$detail"
}

# A later order ends an earlier one that still runs, since writes may be waiting for a standby that is gone.
admit_order() {
  lock
  load_state
  ! is_behind "$epoch" 2 || reply stale
  check_deadline
  [ -z "$damage" ] || reply failed "$damage"
  read_line "$run_dir/order" past_epoch past_serial || past_epoch=0 past_serial=0
  [ "$epoch" -gt "$past_epoch" ] || { [ "$epoch" = "$past_epoch" ] && [ "$serial" -ge "$past_serial" ]; } || {
    # An order raises no epoch, so only this tells a new table how far an earlier one had got.
    [ "$past_epoch" -le "$held_epoch" ] || held_epoch=$past_epoch
    reply stale
  }
  if job_is_running && { [ "$job_action" != replicate ] || [ "$epoch $serial" = "$past_epoch $past_serial" ]; }; then
    reply busy "$job_action of epoch $job_epoch is running"
  fi
  if read_line "$run_dir/replicate.outcome" past outcome detail && [ "$past" = "$epoch.$order" ]; then
    reply "$outcome" "$detail"
  fi
  # This is not kept on the disk, which may be full. After a boot the service is a standby, until a later epoch.
  echo "$epoch $serial" >"$run_dir/order" || reply failed "cannot write in $run_dir"
  take_over
}
