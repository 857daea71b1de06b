# shellcheck shell=sh disable=SC2154
#
# Part of the guard, only for a service that may start as active.

# A rejoin may name a port that must be closed. A service that has opened it unseen may be active, and have written.
refuse_if_started() {
  ! (_notes=$run_dir/ports && eval "$library" && find_sockets "$members") 2>/dev/null || reply started-again
  members=none
}
