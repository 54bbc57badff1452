#!/bin/sh
# Unpacks the npm package $1 into /out$2, and runs nothing of it. The arguments from $2 on are those of link.sh.
set -eu

package=$1 name=${1%@*} version=${1##*@}
version=${version%+*}
# shellcheck source=images/build/archive.sh
. /dev/msb-build/link/archive.sh
# shellcheck source=images/build/npm-registry.sh
. /dev/msb-build/registry/npm-registry.sh
cd /tmp

mismatch() { echo "$package does not have the checksum that $1 holds: check the registry" >&2 && exit 1; }

# matches INTEGRITY goes by the strongest of its checksums, as npm does.
matches() {
  for kind in sha512 sha384 sha256 sha1; do
    want=$(echo "$1" | tr ' ' '\n' | sed -n "s/^$kind-//p" | head -n 1)
    [ -z "$want" ] || break
  done
  [ "$(echo "$want" | base64 -d | od -An -v -tx1 | tr -d ' \n')  -" = "$("${kind}sum" <package)" ]
}

integrity='' shasum='' locked=''
[ ! -f /dev/msb-build/lock/downloads ] || locked=$(cut -d' ' -f2 /dev/msb-build/lock/downloads)
if [ -n "$MSB_NPM_REGISTRY" ]; then
  # shellcheck disable=SC2016 # jq expands it
  ask "$name" --raw-output --arg version "$version" '.versions[$version].dist | .tarball, .integrity, .shasum | . // ""' >dist
  { read -r tarball && read -r integrity && read -r shasum && [ -n "$tarball" ]; } <dist ||
    failed "$registry has no such version. Choose another version of the tool"
  # A mirror may repeat the addresses of npm's registry, and means its own by them.
  case $tarball in "$MSB_NPM_DEFAULT"/*) tarball=$registry${tarball#"$MSB_NPM_DEFAULT"} ;; esac
  get() { fetch "$@"; }
else
  get() { download "$@" || failed "check that the version exists, and that $registry can be reached. For another registry, set npm.registry"; }
  tarball=$registry/$name/-/${name##*/}-$version.tgz
  if [ -z "$locked" ]; then
    get "$registry/$name/$version" version.json
    integrity=$(sed -nE 's/.*"integrity" *: *"(sha[^"]*)".*/\1/p' version.json)
    [ -n "$integrity" ] || failed "$registry gives no checksum for it. Set npm.registry"
  fi
fi
[ -z "${MSB_RESOLVE:-}" ] || { echo "$integrity" >/out/answer && exit; }

get "$tarball" package
if [ -n "$integrity" ]; then
  matches "$integrity" || mismatch "the registry"
elif [ -n "$shasum" ]; then
  [ "$shasum  -" = "$(sha1sum <package)" ] || mismatch "the registry"
fi
[ -z "$locked" ] || matches "$locked" || mismatch "the lock"
unpack package "/out$2" --strip-components 1

shift
exec /bin/sh /dev/msb-build/link/link.sh "$@"
