#!/bin/sh
# Installs the package $2 from the channel at the URL $1 into /out$3. micromamba checks each
# download against the channel's index, or the lock. The arguments from $3 on are those of link.sh.
set -eu

# shellcheck source=images/build/micromamba.sh
. /dev/msb-build/micromamba/micromamba.sh
create() {
  micromamba create --yes --quiet --always-copy --no-pyc --channel "$channel" \
    --prefix "/out$dir" --relocate-prefix "$dir" "$@" ||
    { echo "cannot install $package: check that the channel has this version, and that it can be reached" >&2 && exit 1; }
}
channel=$1 package=$2 dir=$3
if [ -n "${MSB_RESOLVE:-}" ]; then
  create --dry-run --json "$package" >/out/answer
  exit
elif [ -f /dev/msb-build/lock/downloads ]; then
  CHANNEL=$channel awk 'BEGIN { print "@EXPLICIT" } { print ENVIRON["CHANNEL"] "/" $1 "#" $2 }' /dev/msb-build/lock/downloads >/tmp/explicit.txt
  create --file /tmp/explicit.txt
else
  create "$package"
fi
rm -rf "/out$3/conda-meta" "/out$3/share/man" "/out$3/share/doc"

shift 2
exec /bin/sh /dev/msb-build/link/link.sh "$@"
