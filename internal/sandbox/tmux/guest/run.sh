#!/bin/sh
# run DIR: the first process of a session. It runs the command that DIR describes, and notes how that ended.
# A shutdown ends this script too, so it leaves no status, and the session counts as interrupted.
dir=$1
trap : INT QUIT

run() {
  list=$1 index=0
  shift
  while [ -e "$dir/$list.$index" ]; do
    word=$(cat "$dir/$list.$index" && echo .)
    set -- "$@" "${word%.}"
    index=$((index + 1))
  done
  # The subshell keeps a word such as cd or exit from meaning the shell's own command.
  (exec "$@")
  status=$?
}

now() { read -r uptime _ </proc/uptime && echo "${uptime%.*}"; }

if [ -e "$dir/resume.0" ]; then
  began=$(now)
  run resume
  # An agent that had no conversation yet fails at once.
  if [ "$status" -gt 0 ] && [ "$status" -lt 128 ] && [ $(($(now) - began)) -lt 60 ]; then run fresh; fi
else
  run fresh
fi
tmux capture-pane -p -J -S -200 >"$dir/screen" 2>/dev/null
echo "$status" >"$dir/status"
