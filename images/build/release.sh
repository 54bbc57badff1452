#!/bin/sh
# Unpacks the makers' archive at the URL $1 into /out$4. Its checksum is $3, or if that is
# empty the one listed at the URL $2. The arguments from $4 on are those of link.sh.
# If MSB_COMPONENTS names directories in its top one, their contents are unpacked together.
set -eu

# shellcheck source=images/build/archive.sh
. /dev/msb-build/link/archive.sh
fetch() {
  download "$1" "$2" || {
    echo "cannot download $1: check that the version exists, or set mirror, or source = \"conda-forge\"" >&2
    exit 1
  }
}

url=$1 want=$3
[ -n "$want" ] || [ ! -f /dev/msb-build/lock/downloads ] || read -r _ want </dev/msb-build/lock/downloads
if [ -z "$want" ]; then
  fetch "$2" /tmp/sums
  want=$(NAME=${url##*/} awk '{ sub(/^\*/, "", $2) } $2 == ENVIRON["NAME"] || NF == 1 { print $1 }' /tmp/sums)
  [ -n "$want" ] || { echo "$2 lists no checksum for ${url##*/}: check the version and the platform" >&2 && exit 1; }
fi
[ -z "${MSB_RESOLVE:-}" ] || { echo "$want" >/out/answer && exit; }
fetch "$url" /tmp/archive
got=$(sha256sum </tmp/archive | cut -d' ' -f1)
[ "$got" = "$want" ] || { echo "the checksum of $url is $got, and $want was expected: check sha256 and the mirror" >&2 && exit 1; }

shift 3
depth=1
[ -z "${MSB_COMPONENTS:-}" ] || depth=2
# shellcheck disable=SC2086 # a list of names with no spaces
unpack /tmp/archive "/out$1" --strip-components $depth ${MSB_COMPONENTS:-}
exec /bin/sh /dev/msb-build/link/link.sh "$@"
