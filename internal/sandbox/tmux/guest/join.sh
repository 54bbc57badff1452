#!/bin/sh
# join NAME DETACH: shows a session until it ends or the user leaves it. Of one that has ended, it prints the
# last screen and gives the exit status.
# shellcheck disable=SC2154 # sessions is in prelude.sh
dir=$sessions/$1
if [ "$2" != true ] && runs "$1"; then
  features=256
  case ${COLORTERM:-} in truecolor | 24bit) features=256,RGB ;; esac
  # tmux before 3.2 has no -T.
  if tmux -T 256 -V >/dev/null 2>&1; then in_tmux "$1" -T "$features" attach-session; else in_tmux "$1" -2 attach-session; fi
fi
[ -s "$dir/status" ] || exit 0
printf '%s\n' "$(cat "$dir/screen")"
exit "$(cat "$dir/status")"
