#!/bin/sh
# list: prints "NAME STATE COMMAND" for each session. COMMAND is its directory and its words, in base64.
# shellcheck disable=SC2154 # sessions is in prelude.sh
command -v tmux >/dev/null || { echo no-tmux && exit; }
for dir in "$sessions"/*; do
  [ -s "$dir/command" ] || continue
  if runs "${dir##*/}"; then
    state=running
  else
    # The kernel may have killed the command for lack of memory, and a shutdown may have reached it first.
    case $(cat "$dir/status" 2>/dev/null) in '' | 129 | 137 | 143) state=interrupted ;; *) state=finished ;; esac
  fi
  echo "${dir##*/} $state $(base64 <"$dir/command" | tr -d '\n')"
done
