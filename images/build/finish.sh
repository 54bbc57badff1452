#!/bin/sh
# Makes sure that each program named as an argument starts, and seeds what depends on no project.
set -eu

# They start side by side, each in a home of its own, so that what it writes stays out of the image.
number=0
for program in "$@"; do
  number=$((number + 1)) argument=--version
  home=/dev/shm/$number
  case $program in *' '*) argument=${program#* } program=${program% *} ;; esac
  mkdir $home
  # OpenCode takes a second to load. Its runtime alone shows that it can start.
  runtime=
  [ "${program##*/}" != opencode ] || runtime=BUN_BE_BUN=1
  { env $runtime HOME=$home PNPM_HOME=$home TMPDIR=$home "$program" "$argument" >$home.log 2>&1 || echo "$program" >$home.failed; } &
done
if [ -d /opt/msb/prebake ]; then msb-seed --global; fi
wait

for number in $(seq $#); do
  cat "/dev/shm/$number.log"
  [ ! -f "/dev/shm/$number.failed" ] ||
    { echo "$(cat "/dev/shm/$number.failed") does not start in this image: check its version against the base's and node's" >&2 && exit 1; }
done
