# shellcheck shell=sh disable=SC2015,SC2030,SC2031,SC2154
#
# The guard: runs one of a service's commands, unless it comes too late, twice or out of order.
# lib/guard/README.md states its rules and files. The document that holds it has already set:
#
#   group node action epoch deadline timeout meant_boot active_ip    what is asked
#   seat victim members                                              what some actions are about
#   on_promote on_demote on_kill on_rejoin on_restart                the service's commands, or empty
#   on_repoint                                                       its `follow` command, or empty
#   on_revive on_unseat                                              its chores, or empty
#   on_fence_peer                                                    the fencing command, or empty
#   is_running on_check programs                                     what `inspect` asks, runs and looks for
#   library                                                          functions for all of those
#   cold                                                             "yes" if it runs on the active only
#   leased                                                           "yes" if an agent may run it too
#   scoped                                                           "yes" if a command may leave a daemon running
#
# This is on the failover path, so functions answer in variables: $(...) would cost a fork.

set -u

# The agent runs the copy that `keep_copy` left, and says what it asks in arguments.
[ $# -ne 4 ] || action=$1 epoch=$2 deadline=$3 timeout=$4 meant_boot=none

state_dir=${UNDERSTUDY_STATE_DIR:-/var/lib/understudy}
run_root=${UNDERSTUDY_RUN_DIR:-/run/understudy}
# A node may be a follower too, and keeps the two apart.
if [ "$action" = follow ]; then lane=$group.follower; else lane=$group; fi
run_dir=$run_root/$lane.run
stored=$state_dir/$lane
log=$stored.$action.log
kill_timeout=5
# The name under which an outcome is recorded, so that its command runs once.
once=$action
[ "$action" != promote ] || [ "$members" = none ] || once=promote.$members
held_epoch=0 held_rank=0 boot=unknown claim='' damage='' notes='' now=''

# Every action but `unseat` has the group's ports and addresses in `seat`, such as 80,443_10.0.1.50.
ports='' addresses=''
read_seat() {
  case $action:$seat in unseat:* | *:*[!0-9.,_]*) return ;; *_*) ;; *) return ;; esac
  IFS=,
  for word in ${seat%_*}; do ports=${ports:+$ports }$word; done
  for word in ${seat#*_}; do addresses=${addresses:+$addresses }$word; done
  unset IFS
}

# reply OUTCOME [DETAIL]
reply() {
  [ -z "$claim" ] || unlock
  [ ! -s "$notes" ] || while read -r note; do printf 'understudy-note/1 %s\n' "$note"; done <"$notes"
  printf 'understudy/1 %s epoch=%s boot=%s time=%s%s\n' \
    "$1" "$held_epoch" "$boot" "${now:-$(date +%s)}" "${2:+ detail=$2}"
  # Nobody reads each follower's reply, so its status must tell.
  [ "$action" != follow ] || [ "$1" = 'done' ] || exit 1
  exit 0
}

is_number() {
  case $1 in '' | *[!0-9]* | 0?* | ?????????????????*) return 1 ;; esac
}

# read_line FILE NAME...: fails unless the file holds a whole line.
read_line() {
  [ -f "$1" ] && { line_file=$1 && shift && read -r "$@" <"$line_file"; } 2>/dev/null
}

nap() {
  sleep 0.02 2>/dev/null || sleep 1
}

# --- Processes. Each is known as PID-START, since a pid alone is used again. ---

has_proc() {
  [ -r /proc/self/stat ]
}

# identify PID: sets $identity, or fails if the process has exited. `self` is this shell or subshell.
# shellcheck disable=SC2046,SC2086
identify() {
  if has_proc; then
    read_line "/proc/$1/stat" stat || return 1
    set -- "${stat%% *}" ${stat##*) }
    identity=$1-${21}
  else
    [ "$1" != self ] || set -- "$(exec sh -c 'echo $PPID')"
    set -- "$1" $(LC_ALL=C TZ=UTC0 ps -o stat= -o lstart= -p "$1")
    [ $# -gt 1 ] || return 1
    identity=$1-$5$4$6
  fi
  case $2 in Z*) return 1 ;; esac
}

is_alive() {
  identify "${1%%-*}" && [ "$identity" = "$1" ]
}

# list_processes JOB: prints "process PID PARENT IDENTITY" for all that live, and "marked PID" for
# those with the job in their environment, which finds the ones whose parent has exited.
list_processes() {
  if has_proc; then
    cat /proc/[0-9]*/stat 2>/dev/null |
      awk '{ pid = $1; sub(/.*\) /, "") } $1 != "Z" || $18 > 1 { print "process", pid, $2, pid "-" $20 }'
    # Not -F: that makes busybox stop at the first NUL.
    grep -ls "UNDERSTUDY_JOB=$1" /proc/[0-9]*/environ | awk -F/ '{ print "marked", $3 }'
  else
    LC_ALL=C TZ=UTC0 ps axeww -o pid= -o ppid= -o stat= -o lstart= -o command= | LC_ALL=C awk -v job="$1" '
      $3 !~ /^Z/ { print "process", $1, $2, $1 "-" $6 $5 $7 }
      index($0, "UNDERSTUDY_JOB=" job) { print "marked", $1 }'
  fi
}

# list_tree FILE: prints what lives of the processes in the file, the marked ones, and their descendants.
list_tree() {
  list_processes "${1##*/}" | awk '
    $1 == "process" { order[++count] = $2; parent[$2] = $3; identity[$2] = $4; next }
    $1 == "marked" { member[$2] = 1; next }
    { listed[$1] = 1 }
    END {
      do {
        grew = 0
        for (pid in parent)
          if (!(pid in member) && (identity[pid] in listed || parent[pid] in member)) grew = member[pid] = 1
      } while (grew)
      for (i = 1; i <= count; i++) if (order[i] in member) print identity[order[i]]
      exit !count
    }' "$1" -
}

# end_tree FILE: succeeds once all are gone. They are stopped first, so that none can fork out of sight.
end_tree() {
  stopped='' rounds=0
  while tree=$(list_tree "$1") && [ $((rounds += 1)) -le 100 ]; do
    [ -n "$tree" ] || return 0
    if [ "$tree" = "$stopped" ]; then signal=KILL; else signal=STOP; fi
    printf '%s\n' "$tree" >>"$1"
    for member in $tree; do kill -s "$signal" "${member%%-*}" 2>/dev/null; done
    [ "$signal" = STOP ] || nap
    stopped=$tree
  done
  return 1
}

# --- The lock, held while deciding and never while a service's command runs. ---
#
# A guard holds it when it has made its claim and then seen no other living guard's. A dead guard's
# claim counts for nothing, so there is no lock to break. Among rivals the higher pid steps back.

lock() {
  claim=$run_dir/claim.$self
  while :; do
    true >"$claim" || reply failed "cannot write in $run_dir"
    rivals='' yield=''
    for other in "$run_dir"/claim.*; do
      rival=${other##*/claim.}
      if [ "$rival" = "$self" ]; then
        continue
      elif is_alive "$rival"; then
        rivals=yes
        [ "${rival%%-*}" -gt $$ ] || yield=yes
      else
        rm -f "$other"
      fi
    done
    [ -n "$rivals" ] || return 0
    [ -z "$yield" ] || rm -f "$claim"
    check_deadline
    nap
  done
}

# unlock [FILE...]: removes the files first.
unlock() {
  rm -f "$@" "$claim"
  claim=''
}

check_deadline() {
  now=$(date +%s)
  [ "$now" -le "$deadline" ] || reply expired
}

# --- What the guard remembers. ---

load_boot() {
  [ -d "$run_dir" ] || make_directory "$run_dir" || reply failed "cannot create $run_dir"
  if [ ! -e "$run_root/boot" ]; then
    # The link appears whole, and only the first of several succeeds.
    token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
    [ -n "$token" ] && echo "$token" >"$run_root/boot.$$" && ln "$run_root/boot.$$" "$run_root/boot" 2>/dev/null
    rm -f "$run_root/boot.$$"
  fi
  read_line "$run_root/boot" token && [ -n "$token" ] || reply failed "cannot read $run_root/boot"
  boot=$token
}

# Private, because the output of commands is kept there.
make_directory() {
  (umask 077 && mkdir -p "$1")
}

rank_of() {
  case $1 in
    restart) rank=1 ;;
    promote | follow) rank=2 ;;
    demote | fence | kill) rank=3 ;;
    *) return 1 ;;
  esac
}

# is_behind EPOCH RANK: whether that comes before what the guard holds.
is_behind() {
  [ "$1" -lt "$held_epoch" ] || { [ "$1" -eq "$held_epoch" ] && [ "$2" -lt "$held_rank" ]; }
}

load_state() {
  for file in "$stored.state" "$run_dir/unsaved"; do
    [ -e "$file" ] || continue
    format='' file_epoch='' file_action=''
    if read_line "$file" format file_epoch file_action &&
      [ "$format" = 1 ] && is_number "$file_epoch" && rank_of "$file_action"; then
      is_behind "$file_epoch" "$rank" || held_epoch=$file_epoch held_rank=$rank
    elif is_number "$format" && [ "$format" -gt 1 ]; then
      damage="$file is in format $format, from a newer Understudy; deploy that version again"
    else
      damage="$file is corrupt; make sure that this node is a standby, then delete the file"
    fi
  done
}

# Syncs one file or directory. `sync FILE` would sync the whole machine in some versions, and older macOS has nothing finer.
# uutils' dd would empty a file without `notrunc`, and cannot open a directory.
flush() {
  dd if=/dev/null conv=notrunc,fsync 1<"$1" 2>/dev/null || sync -d "$1" 2>/dev/null || { ! has_proc && sync; }
}

# replace_file FILE LINE: in the state directory, whole or not at all.
replace_file() {
  echo "$2" >"$1.new" && flush "$1.new" && mv -f "$1.new" "$1" && flush "$state_dir"
}

# A standby's action is saved as `restart`, which has the lowest rank and which every release can read.
save_state() {
  if is_for_standby; then saved=restart; else saved=$action; fi
  [ -d "$state_dir" ] || { make_directory "$state_dir" && flush "$state_dir/.."; } || return 1
  replace_file "$stored.state" "1 $epoch $saved"
}

# A demotion goes ahead on a full or damaged disk. It is then remembered until the next boot, which
# voids the promotions that are on their way.
hold_epoch() {
  if [ -n "$damage" ] || ! save_state; then
    is_demotion || reply failed "cannot write $stored.state"
    echo "1 $epoch $action" >"$run_dir/unsaved.new" && mv -f "$run_dir/unsaved.new" "$run_dir/unsaved" ||
      reply failed "cannot write in $state_dir or $run_dir"
    log=$run_dir/$action.log
  fi
  held_epoch=$epoch
}

# --- Admission: whether this command may run. ---

is_demotion() {
  case $action in demote | fence | kill) ;; *) return 1 ;; esac
}

# A chore is harmless whenever it comes, so it neither heeds the epoch nor raises it.
is_chore() {
  case $action in revive | unseat) ;; *) return 1 ;; esac
}

# These heed the epoch, and do not raise it.
is_unranked() {
  case $action in rejoin | fence-peer) ;; *) return 1 ;; esac
}

# These may come after a demotion, but not after a promotion. They raise the epoch, and never the rank.
is_for_standby() {
  case $action in restart-standby | repoint) ;; *) return 1 ;; esac
}

refuse_if_late() {
  if is_unranked; then
    [ "$epoch" -ge "$held_epoch" ] || reply stale
  elif is_for_standby; then
    [ "$epoch" -ge "$held_epoch" ] && [ "$epoch $held_rank" != "$held_epoch 2" ] || reply stale
  elif ! is_chore; then
    rank_of "$action"
    ! is_behind "$epoch" "$rank" || reply stale
  fi
  check_deadline
  case $action in
    promote | restart | restart-standby | fence-peer) [ "$meant_boot" = "$boot" ] || reply rebooted ;;
    # The service that it was to kill has gone, and the one that is here now may be a good standby.
    fence | kill) [ "$meant_boot" = "$boot" ] || [ "$meant_boot" = none ] || reply rebooted ;;
  esac
  [ -z "$damage" ] || is_demotion || reply failed "$damage"
}

repeat_if_finished() {
  if read_line "$run_dir/$once.outcome" past_epoch outcome detail && [ "$past_epoch" = "$epoch" ]; then
    # A long command outlasts the watcher that sent it, and the next must still hear its notes.
    [ "${job_action:-}" != "$action" ] || notes=$run_dir/job.$job_guard.notes
    reply "$outcome" "$detail"
  fi
}

# The last job runs while its guard lives, or its command does: a killed guard leaves an orphan.
job_is_running() {
  read_line "$run_dir/job" job_guard job_epoch job_action || return 1
  ! is_alive "$job_guard" || return 0
  for file in "$run_dir/job.$job_guard".*.pids; do
    ! { read_line "$file" first && is_alive "$first"; } || return 0
  done
  return 1
}

may_interrupt() {
  # The active that it was about has been replaced.
  case $job_action in repoint | replicate) [ "$job_epoch" -ge "$epoch" ] ||
    case $action in repoint | promote | restart) return 0 ;; esac ;;
  esac
  is_demotion || return 1
  case $job_action in
    promote | restart | restart-standby | repoint | replicate | revive | unseat) true ;;
    rejoin) [ "$job_epoch" -lt "$epoch" ] ;;
    demote | fence) [ "$job_epoch" -lt "$epoch" ] || { [ "$action" = kill ] && [ -n "$on_kill" ]; } ;;
    *) false ;;
  esac
}

# The permit is withdrawn before looking for commands, and a command lists itself before looking at
# the permit. So one that is just starting is either seen here or never starts. Ends by unlocking.
take_over() {
  true >"$run_dir/permit"
  for file in "$run_dir"/job.*.pids; do
    [ ! -s "$file" ] || end_tree "$file" || reply failed "an earlier command survived SIGKILL"
  done
  set -- "$run_dir"/job.*
  ! is_demotion || set -- "$@" "$run_dir/rejoin.outcome" "$stored.demoted"
  [ "$action" = demote ] || set -- "$@" "$run_dir/stepped-down"
  echo "$self $epoch $action" >"$run_dir/job" && echo "$self" >"$run_dir/permit" ||
    { unlock "$@" && reply failed "cannot write in $run_dir"; }
  unlock "$@"
}

is_permitted() {
  [ "$action" = inspect ] || { read_line "$run_dir/permit" permit && [ "$permit" = "$self" ]; }
}

admit() {
  lock
  load_state
  refuse_if_late
  if job_is_running && ! may_interrupt; then reply busy "$job_action of epoch $job_epoch is running"; fi
  repeat_if_finished
  if [ "$action" = rejoin ]; then
    read_line "$stored.demoted" demoted && [ "$demoted" = "$epoch" ] ||
      reply stale "no demotion has succeeded in epoch $epoch"
    [ "$members" = none ] || refuse_if_started
  elif is_for_standby; then
    [ "$epoch" = "$held_epoch" ] || hold_epoch
  elif ! is_chore && ! is_unranked; then
    hold_epoch
  fi
  take_over
}

# --- Running the service's commands. ---

# The text travels in the environment: in an argument, `pkill -f` would find it and kill its own shell.
# It runs in the foreground, since a background command would inherit SIGINT and SIGQUIT as ignored.
# launch COMMAND [WORD...]: the words go before the shell.
launch() (
  identify self && echo "$identity" >"$pids" || exit 125
  is_permitted && [ ! -e "$pids.late" ] || exit 125
  export UNDERSTUDY_GROUP="$group" UNDERSTUDY_NODE="$node" UNDERSTUDY_EPOCH="$epoch"
  export UNDERSTUDY_JOB="${pids##*/}" _N="$notes" _S="$stored" _U="_action=$action _ports='$ports'
$library
$1"
  shift
  if [ "$active_ip" = none ]; then unset UNDERSTUDY_ACTIVE_IP; else export UNDERSTUDY_ACTIVE_IP="$active_ip"; fi
  [ "$action" != unseat ] || export UNDERSTUDY_SEAT="$seat"
  [ "$members" = none ] || export UNDERSTUDY_MEMBERS="$members"
  exec "$@" sh -c '_notes=$_N _stored=$_S; true >"$_N.began" || exit 125; eval "unset _N _S _U; $_U"' \
    </dev/null >>"$log" 2>&1
)

# A daemon that stayed in the SSM agent's cgroup would take the agent with it when it ran out of memory.
# A kill starts none, and must work when systemd does not.
launch_apart() {
  case $scoped:$1 in no:* | *:kill | *:running | *:check) ;; *) [ ! -d /run/systemd/system ] || {
    rm -f "$notes.began"
    launch "$2" systemd-run --scope --quiet --collect --no-ask-password --description="Understudy's $1 command"
    status=$?
    [ ! -e "$notes.began" ] || return $status
  } ;; esac
  launch "$2"
}

# Prints the pid of a timer. Unless that is killed in time, the command is.
start_timer() {
  {
    sleep "$1" >/dev/null &
    echo $!
    exec >/dev/null
    wait $! && true >"$pids.late" && read_line "$pids" first && is_alive "$first" && end_tree "$pids"
  } </dev/null 2>/dev/null &
}

# attempt NAME SECONDS COMMAND: sets $status, and $problem unless that is 0.
attempt() {
  status=none problem="there is no $1 command"
  [ -n "$3" ] || return 1
  pids=$job_files.$1.pids
  true 2>/dev/null >"$log" || log=/dev/null
  timer=$(start_timer "$2")
  [ ! -s "$notes.why" ] || true >"$notes.why"
  launch_apart "$1" "$3" 2>/dev/null
  status=$? problem="$1 exited with $status"
  if [ -e "$pids.late" ]; then
    status=late problem="$1 ran out of time after $2 s"
  else
    kill -s KILL "$timer" 2>/dev/null
  fi
  is_permitted || { load_state && reply stale "a later command ended this $action"; }
  [ "$status" != late ] || end_tree "$pids" || finish failed "$problem, and survived SIGKILL"
  # From here on, what the command left running belongs to the service.
  true >"$pids"
  [ "$status" != 0 ] || return 0
  ! read_line "$notes.why" why || problem=$problem${why:+: $why}
  # The output may hold secrets, so it stays here. The next try would overwrite the log itself.
  [ ! -s "$log" ] || ! tail -c 65536 "$log" 2>/dev/null >"$stored.$1.failed.log" ||
    problem="$problem; its output is in $stored.$1.failed.log"
  return 1
}

# finish OUTCOME [DETAIL]
finish() {
  if is_demotion; then
    [ "$1" = failed ] || { echo "$epoch" 2>/dev/null >"$stored.demoted"; drop_addresses; }
  elif [ "$action" != inspect ] && ! is_chore && ! is_for_standby; then
    printf '%s\n' "$epoch $1 ${2:-}" >"$run_dir/$once.outcome"
  fi
  reply "$@"
}

# This and the five below set $outcome and $detail.
run() {
  if attempt "$1" "$timeout" "$2"; then outcome='done' detail=''; else outcome=failed detail=$problem; fi
}

run_promote() {
  route_addresses add
  run promote "$on_promote"
  [ "$outcome" != 'done' ] || take_addresses
  route_addresses del
}

# A command that stops the service may fail once it has done so, and the reply to its first run may have been lost.
run_demote() {
  run demote "$on_demote"
  if [ "$outcome" = 'done' ]; then
    echo "$epoch" 2>/dev/null >"$run_dir/stepped-down"
  elif read_line "$run_dir/stepped-down" past_epoch && [ "$past_epoch" = "$epoch" ]; then
    outcome=done-before
  fi
}

run_kill() {
  attempt kill "$kill_timeout" "$on_kill"
  case $status in
    0) outcome=killed ;;
    1) outcome=nothing-to-kill ;;
    *) outcome=failed detail=${detail:+$detail; }$problem ;;
  esac
}

run_fence() {
  run demote "$on_demote"
  [ "$outcome" = 'done' ] || run_kill
}

run_restart() {
  if [ "$cold" = yes ] && [ -z "$on_restart" ]; then
    run_fence
    [ "$outcome" = failed ] || outcome='done' detail=''
  else
    run restart "$on_restart"
  fi
}

# A subshell, so that the outcome is recorded even if the guard alone is killed.
perform() (
  job_files=$run_dir/job.$self notes=$run_dir/job.$self.notes outcome='done' detail=''
  case $action in
    restart) run_restart ;;
    restart-standby) run restart "$on_restart" ;;
    repoint) run follow "$on_repoint" ;;
    promote) run_promote ;;
    demote) run_demote ;;
    fence) run_fence ;;
    kill) run_kill ;;
    fence-peer) run fence "$on_fence_peer" ;;
    revive) run revive "$on_revive" ;;
    unseat) run unseat "$on_unseat" ;;
    rejoin) [ -z "$on_rejoin" ] || run rejoin "$on_rejoin" ;;
  esac
  finish "$outcome" "$detail"
)

# Each victim has a directory of its own, so that fencing it holds up neither another fence nor a promotion.
aim() {
  IFS=, read -r UNDERSTUDY_TARGET_NODE UNDERSTUDY_TARGET_IP UNDERSTUDY_TARGET_INSTANCE_ID once <<END
$victim
END
  [ -n "$once" ] && [ "$UNDERSTUDY_TARGET_NODE" != "$node" ] || reply failed 'no other node is named'
  export UNDERSTUDY_TARGET_NODE UNDERSTUDY_TARGET_IP UNDERSTUDY_TARGET_INSTANCE_ID
  run_dir=$run_root/$group.fence.$UNDERSTUDY_TARGET_NODE.run log=$stored.fence.$UNDERSTUDY_TARGET_NODE.log
  find "$run_dir" -name '*.outcome' -mtime +0 -exec rm -f {} + 2>/dev/null
  make_directory "$state_dir"
}

# Systems Manager has checked these, but to Java's patterns a trailing newline is invisible.
check_request() {
  case $group$node$action$meant_boot$active_ip$seat$victim$members in *[!A-Za-z0-9_.,:-]*) return 1 ;; esac
  is_number "$epoch" && is_number "$deadline" && is_number "$timeout"
}

check_request || reply failed 'a parameter is malformed'
[ "$action" != fence-peer ] || aim
read_seat
load_boot
identify $$ || reply failed 'cannot list processes'
self=$identity
case $action in inspect | follow | replicate) $action ;; esac
admit
perform
