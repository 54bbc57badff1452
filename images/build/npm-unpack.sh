#!/bin/sh
# Unpacks the npm package $1 into /out$2. npm checks it against the registry's checksum, and
# runs nothing of it. The arguments from $2 on are those of link.sh.
set -eu

mkdir -p /tmp/pack "/out$2"
cd /tmp/pack
failed() { echo "cannot get $1: check that the version exists, and that the registry can be reached" >&2 && exit 1; }
if [ -n "${MSB_RESOLVE:-}" ]; then
  { npm view --loglevel=error -- "$1" dist.integrity >/out/answer && [ -s /out/answer ]; } || failed "$1"
  exit
fi
npm pack --loglevel=error -- "$1" || failed "$1"
if [ -f /dev/msb-build/lock/downloads ]; then
  read -r _ want </dev/msb-build/lock/downloads
  [ "$(echo "${want#*-}" | base64 -d | od -An -v -tx1 | tr -d ' \n')  -" = "$(cat ./*.tgz | "${want%%-*}sum")" ] ||
    { echo "$1 does not have the checksum that the lock holds: check the registry" >&2 && exit 1; }
fi
tar -xzf ./*.tgz -C "/out$2" --no-same-owner --no-same-permissions --strip-components 1

shift
exec /bin/sh /dev/msb-build/link/link.sh "$@"
