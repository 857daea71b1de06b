# shellcheck shell=sh disable=SC1090,SC2015,SC2154
#
# The responder. systemd starts one for each connection, with a name that ends in the caller's address and port.
# Each line that it reads names a file that an inspection has put in $checks. It answers `unknown`, or else `begun` and
# then a verdict. A watcher keeps its connection, since starting a unit costs systemd far more than a check does.

say() {
  printf 'understudy-check/1 %s\n' "$*"
}

# shellcheck disable=SC2086
is_watcher() {
  peer=${1##*-}
  IFS=.
  set -- ${peer%:*}
  unset IFS
  for list in "$checks"/*/watchers; do
    read -r ranges <"$list" && for range in $ranges; do
      [ $(((($1 << 24 | $2 << 16 | $3 << 8 | $4) ^ ${range%-*}) >> (32 - ${range#*-}))) != 0 ] || return 0
    done
  done
  return 1
}

# Sets $verdict. Of the check's output, only a position leaves the node.
run_check() {
  [ ! -s "$_notes.why" ] || true >"$_notes.why"
  [ ! -s "$_notes" ] || true >"$_notes"
  case $check in
    position.*) number=$(. "$file" </dev/null 9>&-) ;;
    *) (. "$file") </dev/null >/dev/null 9>&- ;;
  esac
  status=$?
  # A deploy may just have removed it, and bash exits 1 for that.
  [ -e "$file" ] || status=2
  case $status:$check in
    0:position.*)
      number=${number#"${number%%[![:space:]]*}"}
      number=${number%"${number##*[![:space:]]}"}
      case $number in '' | *[!0-9]*) verdict=no-number ;; *) verdict="yes $number" ;; esac
      [ ${#number} -le 40 ] || verdict=no-number
      ;;
    0:*) verdict=yes ;;
    1:*) verdict=no ;;
    3:*) verdict=refused ;;
    *) read -r why <"$_notes.why"; verdict="error ${why:-the check exited with $status}" ;;
  esac
}

# A user's command never runs beside itself, where one `pgrep -f` would find the other. Watchers ask about health at
# the same moment, so they share a verdict.
run_alone() {
  if ! flock -n 9; then
    flock 9
    case $check in health.*) ! read -r verdict <"$turn" || return 0 ;; esac
  fi
  true >"$turn"
  run_check
  printf '%s\n' "$verdict" >"$turn"
}

answer() {
  turn=$scratch/$group.$check verdict='error the responder cannot write in its run directory'
  case $check in
    *.command-*) if command -v flock >/dev/null; then run_alone 9>>"$turn"; else run_check; fi ;;
    *) run_check ;;
  esac
  say "$verdict"
}

is_watcher "$1" || { say forbidden && exit; }
scratch=$run_root/responder
[ -d "$scratch" ] || (umask 077 && mkdir -p "$scratch")
_notes=$scratch/notes.$$
trap 'rm -f "$_notes" "$_notes.why"' EXIT
while read -r group check; do
  file=$checks/$group/$check
  # The file begins with a comment that gives its time limit.
  case $group:$check in
    *[!A-Za-z0-9_.:-]* | *.*:*) false ;;
    ?*:*.*-*) read -r _ seconds <"$file" ;;
    *) false ;;
  esac || { say unknown && exit; }
  say begun
  sleep "$seconds" &
  timer=$!
  { (answer) || say 'error the responder failed'; kill -s KILL $timer; } &
  # Once this shell has gone, systemd kills whatever the check has started.
  ! wait $timer || { say late && exit; }
  wait
done
