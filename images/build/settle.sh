#!/bin/sh
# Runs a command, then gives all that it wrote the time $1, so that the layer is the same
# whenever it is built. What the command unpacked keeps its own time, which Python's caches check.
set -eu

export SOURCE_DATE_EPOCH="$1"
shift
# Files take their times from a clock of their own, which moves in ticks.
started=$(: >/dev/shm/msb-started && find /dev/shm/msb-started -printf %C@ -delete)
sleep 0.02
"$@"

if [ -n "${MSB_BUILD_RESULT:-}" ] && whiteout=$(find "$MSB_BUILD_RESULT" -name '.wh.*' -printf %P -quit) && [ -n "$whiteout" ]; then
  echo "$whiteout has a name that starts with .wh., which in an image's layer is an order to delete a file: fetch it in a run step that removes that name" >&2
  exit 1
fi

# The builder's own mounts are read-only, and another user's files are not ours to touch.
# A backup may be given the whole second in which its original was written.
find "${MSB_BUILD_RESULT:-/}" -xdev -newerct "@$started" -newermt "@$((${started%.*} - 1))" \
  -exec touch -c -h -d "@$SOURCE_DATE_EPOCH" -- {} + 2>/dev/null || true
# The builder made mount points in these before the command started.
touch -c -d "@$SOURCE_DATE_EPOCH" /etc /usr/sbin 2>/dev/null || true
