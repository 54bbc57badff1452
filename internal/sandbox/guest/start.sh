#!/bin/sh
# start NAME COMMAND: runs COMMAND in a session of its own, so that it outlives this one.
set -e
files=$HOME/.local/state/on-start/$1
mkdir -p "${files%/*}"
rm -f "$files.pid" "$files.status"
[ ! -f "$files.log" ] || mv -f "$files.log" "$files.log.1"
command -v setsid >/dev/null || { echo "the image has no setsid: install util-linux" && exit 1; }
# shellcheck disable=SC2016 # The inner shell expands these.
setsid /bin/sh -c 'echo $$ >"$1.pid"; "$2" -c "$3"; echo $? >"$1.status"' on-start \
  "$files" "$(command -v bash || echo /bin/sh)" "$2" </dev/null >"$files.log" 2>&1 &
until [ -e "$files.pid" ]; do
  kill -0 $! 2>/dev/null || [ -e "$files.pid" ] || exit 1
  sleep 0.05
done
