#!/bin/sh
# Unpacks the download into /out, without its first $1 directories.
set -eu

bsdtar -x -f /dev/msb-build/in/archive -C /out --no-same-owner --no-same-permissions --strip-components "$1" ||
  { echo "the download is not a tar or zip archive that can be unpacked: check the URL, or remove unpack" >&2 && exit 1; }
[ -n "$(ls -A /out)" ] || { echo "nothing is left of the archive: lower strip_components" >&2 && exit 1; }
