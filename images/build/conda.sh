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
# micromamba's records hold times and addresses. For the SBOM, each package's own description stays.
records=/out$dir/share/msb/conda-meta
mkdir -p "$records"
for record in "/out$dir"/conda-meta/*.json; do
  cp "$(sed -nE 's/.*"extracted_package_dir": *"([^"]*)".*/\1/p' "$record")/info/index.json" "$records/${record##*/}"
done
chmod 0644 "$records"/*
rm -rf "/out$3/conda-meta" "/out$3/share/man" "/out$3/share/doc"

shift 2
exec /bin/sh /dev/msb-build/link/link.sh "$@"
