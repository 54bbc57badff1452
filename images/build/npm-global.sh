#!/bin/sh
# Installs the manifest's one package, $2, in /out$1, and puts its programs on PATH.
set -eu

/bin/sh /dev/msb-build/install/npm-install.sh "$1" true root
[ -z "${MSB_RESOLVE:-}" ] || exit 0
mkdir -p /out/usr/local/bin
# Its dependencies' programs are linked there too.
find "/out$1/node_modules" -maxdepth 2 -path '*/.bin/*' -lname "../$2/*" -printf '%f\n' >/tmp/programs
[ -s /tmp/programs ] || { echo "$2 has no program to put on PATH: for a library, use prebake" >&2 && exit 1; }
while read -r program; do
  ln -s "$1/node_modules/.bin/$program" "/out/usr/local/bin/$program"
done </tmp/programs
