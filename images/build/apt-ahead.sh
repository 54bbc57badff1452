#!/bin/sh
# apt gives this the debs in the order in which dpkg will unpack them. It decompresses them on other processors,
# ahead of dpkg, which would wait for each in turn.
set -eu

dir=/dev/msb-build/apt/ahead
rm -rf $dir
mkdir $dir
cat >$dir/list
# shellcheck disable=SC2016 # the inner shell expands them
xargs -r -d '\n' -a $dir/list sh -c 'for deb; do
  tar=$0/${deb##*/}
  { flock 9 && (set -C && : >"$tar.taken") && /usr/bin/dpkg-deb --fsys-tarfile "$deb" >"$tar.new" && mv "$tar.new" "$tar"; } 9>"$tar.lock"
done' $dir >/dev/null 2>&1 &
