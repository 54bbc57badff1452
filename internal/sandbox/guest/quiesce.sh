#!/bin/sh
# quiesce: as root, ends every other process, so that no work is done after the last fetch. The VM
# is not shut down for that, because a worktree can be in /tmp, which is in memory.
[ -d /.msb ] || { echo "this is not a guest of msb" && exit 1; }

# The kernel's threads, and processes that have ended, have no program.
others() {
  for process in /proc/[0-9]*; do
    case ${process#/proc/} in 1 | "$$") continue ;; esac
    if [ -e "$process/exe" ]; then return 0; fi
  done
  return 1
}

kill -TERM -1 2>/dev/null
kill -CONT -1 2>/dev/null
for _ in 1 2 3 4 5 6 7 8 9 10; do
  others || break
  sleep 1
done
kill -KILL -1 2>/dev/null
echo quiet
