#!/bin/sh
# Unpacks the npm package $1 into /out$2. npm checks it against the registry's checksum, and
# runs nothing of it. The arguments from $2 on are those of link.sh.
set -eu

mkdir -p /tmp/pack "/out$2"
cd /tmp/pack
npm pack --loglevel=error -- "$1" || { echo "cannot get $1: check that the version exists, and that the registry can be reached" >&2 && exit 1; }
tar -xzf ./*.tgz -C "/out$2" --no-same-owner --no-same-permissions --strip-components 1

shift
exec /bin/sh /dev/msb-build/link/link.sh "$@"
