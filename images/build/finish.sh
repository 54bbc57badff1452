#!/bin/sh
# Makes sure that each program named as an argument starts, and seeds what depends on no project.
set -eu

for program in "$@"; do
  argument=--version
  case $program in *' '*) argument=${program#* } program=${program% *} ;; esac
  # In a home of its own, so that what it writes as it starts stays out of the image.
  HOME=/dev/shm PNPM_HOME=/dev/shm TMPDIR=/dev/shm "$program" "$argument" ||
    { echo "$program does not start in this image: check its version against the base's and node's" >&2 && exit 1; }
done
if [ -d /opt/msb/prebake ]; then msb-seed --global; fi
