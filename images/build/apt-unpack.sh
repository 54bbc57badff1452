#!/bin/sh
# Makes the packages named as arguments usable in a root that never reaches the image. It unpacks
# them without dpkg, which would spend most of a minute on the hundreds that npm depends on.
set -eu

if [ -f /dev/msb-build/lock/debs ]; then
  /bin/sh /dev/msb-build/lock/apt-fetch.sh /tmp/debs
else
  # shellcheck source=images/build/apt-lists.sh
  . /dev/msb-build/lists/apt-lists.sh
  mkdir -p /tmp/debs/partial
  cached apt-get -o Dir::Cache::Archives=/tmp/debs install --download-only --yes --no-install-recommends -- "$@"
fi
# No program may start while tar replaces a library, so all are decompressed first.
# shellcheck disable=SC2016 # the inner shell expands it
find /tmp/debs -name '*.deb' -print0 |
  xargs -0 -r -n 8 -P "$(nproc)" sh -ec 'for deb; do dpkg-deb --fsys-tarfile "$deb" >"$deb.tar"; done' sh
set -- /tmp/debs/*.tar
if [ -f "$1" ]; then
  cat "$@" | tar -x --ignore-zeros --keep-directory-symlink -C / \
    --exclude=./usr/share/doc --exclude=./usr/share/man --exclude=./usr/share/locale --exclude=./usr/include
fi
rm -rf /tmp/debs

# The one thing that these packages need of their install scripts.
if [ ! -s /etc/ssl/certs/ca-certificates.crt ]; then
  mkdir -p /etc/ssl/certs /usr/local/share/ca-certificates
  find /usr/share/ca-certificates /usr/local/share/ca-certificates -name '*.crt' -exec awk 1 {} + >/etc/ssl/certs/ca-certificates.crt
fi
