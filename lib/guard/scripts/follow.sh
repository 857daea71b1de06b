# shellcheck shell=sh disable=SC2015,SC2034,SC2154
#
# What a follower does. Its document puts this before guard.sh, which calls `follow`, and has also set:
#
#   hostname on_follow    the name to point at $active_ip, and the user's command or nothing

hosts=${UNDERSTUDY_HOSTS_FILE:-/etc/hosts}
mark=" # understudy $group"
entry="$active_ip $hostname"

# One lock for all groups, since they share the file.
lock_hosts() {
  own_dir=$run_dir run_dir=$run_root/hosts
  make_directory "$run_dir"
  lock
  run_dir=$own_dir
}

# Prints the file with our line in its place. A new one goes last, so that an address keeps its own first name.
with_entry() {
  LC_ALL=C awk -v line="$entry$mark" -v mark="$mark" '
    { text = $0; sub(/[ \t\r]+$/, "", text) }
    substr(text, length(text) - length(mark) + 1) != mark { print; next }
    !written++ { print line }
    END { if (!written) print line }' "$hosts"
}

# Readers see the old file or the new. The copy carries over its owner, mode and security label.
write_hosts() {
  wanted=$(with_entry) && present=$(cat "$hosts") || return 1
  [ "$wanted" != "$present" ] || return 0
  [ ! -L "$hosts" ] || hosts=$(readlink -f "$hosts") || return 1
  draft=$hosts.understudy
  rm -f "$draft" && cp -a "$hosts" "$draft" && printf '%s\n' "$wanted" >"$draft" && flush "$draft" &&
    mv -f "$draft" "$hosts" && flush "$(dirname "$hosts")" && return 0
  rm -f "$draft"
  return 1
}

is_named_twice() {
  LC_ALL=C awk -v name="$hostname" '
    { sub(/[#\r].*/, ""); for (i = 2; i <= NF; i++) count += tolower($i) == tolower(name) }
    END { exit count < 2 }' "$hosts"
}

# The file holds the entry for which the command last succeeded.
is_told() {
  read_line "$stored.told" told && [ "$told" = "$entry" ]
}

# Returns with the lock held and no command running. The entry does not wait for an earlier command.
admit_entry() {
  while :; do
    lock_hosts
    load_state
    refuse_if_late
    [ "$epoch" = "$held_epoch" ] || hold_epoch
    if job_is_running; then waiting=yes; else waiting=''; fi
    [ ! -e "$stored.told" ] || is_told || { rm -f "$stored.told" && flush "$state_dir"; }
    write_hosts 2>/dev/null || reply failed "cannot rewrite $hosts"
    [ -n "$waiting" ] || return 0
    unlock
    sleep 1
  done
}

follow() {
  export UNDERSTUDY_ACTIVE_NODE="$node"
  node='' job_files=$run_dir/job.$self notes=$run_dir/job.$self.notes
  admit_entry
  if [ -n "$on_follow" ] && ! is_told; then
    take_over
    attempt command "$timeout" "$on_follow" || reply failed "$problem"
    echo "$entry" >"$stored.told" && flush "$stored.told" && flush "$state_dir" ||
      reply failed "cannot write $stored.told"
  fi
  ! is_named_twice || reply failed "another line of $hosts names $hostname; remove it"
  reply 'done'
}
