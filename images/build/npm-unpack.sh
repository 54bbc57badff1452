#!/bin/sh
# Unpacks the npm package $1 into /out$2, and runs nothing of it. It comes from the registry
# $MSB_NPM_REGISTRY, or else from npm's own. The arguments from $2 on are those of link.sh.
set -eu

package=$1
mkdir -p /tmp/pack "/out$2"
cd /tmp/pack
failed() { echo "cannot get the npm package $package: ${1:-check that the version exists, and that the registry can be reached}" >&2 && exit 1; }

mismatch() { echo "$package does not have the checksum that $1 holds: check the registry" >&2 && exit 1; }

# matches INTEGRITY goes by the strongest of its checksums, as npm does.
matches() {
  for kind in sha512 sha384 sha256 sha1; do
    want=$(echo "$1" | tr ' ' '\n' | sed -n "s/^$kind-//p" | head -n 1)
    [ -z "$want" ] || break
  done
  [ "$(echo "$want" | base64 -d | od -An -v -tx1 | tr -d ' \n')  -" = "$(cat ./*.tgz | "${kind}sum")" ]
}

# fetch URL FILE [OPTION]... gives the token to the registry's own host alone. curl drops it on a redirect to another.
fetch() {
  url=$1 file=$2
  shift 2
  case ${MSB_NPM_TOKEN:+$url} in "$(echo "$MSB_NPM_REGISTRY" | cut -d/ -f1-3)"/*) printf 'Authorization: Bearer %s\n' "$MSB_NPM_TOKEN" ;; esac |
    curl --fail --silent --show-error --location --globoff --retry 3 --connect-timeout 30 --proto =http,https \
      --header @- --write-out '%{http_code}' --output "$file" --url "$url" "$@" >status ||
    case $(cat status) in
      401 | 403) failed "$MSB_NPM_REGISTRY refuses the request. Check npm.token_secret, and the token in that secret" ;;
      404) failed "$MSB_NPM_REGISTRY does not have it. Check that address, and that the token may read the package" ;;
      *) failed "check that $MSB_NPM_REGISTRY can be reached, and the host that it names for its files" ;;
    esac
}

if [ -n "${MSB_NPM_REGISTRY:-}" ]; then
  fetch "$MSB_NPM_REGISTRY/$(echo "${package%@*}" | sed 's#/#%2f#')" versions.json --compressed \
    --header 'Accept: application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8'
  version=${package##*@}
  jq --raw-output --arg version "${version%+*}" '.versions[$version].dist | .tarball, .integrity, .shasum | . // ""' versions.json >dist ||
    failed "$MSB_NPM_REGISTRY does not answer as an npm registry. Check that address"
  { read -r tarball && read -r integrity && read -r shasum && [ -n "$tarball" ]; } <dist ||
    failed "$MSB_NPM_REGISTRY has no such version. Choose another version of the tool"
  [ -z "${MSB_RESOLVE:-}" ] || { echo "$integrity" >/out/answer && exit; }
  # A mirror may repeat the addresses of npm's registry, and means its own by them.
  case $tarball in https://registry.npmjs.org/*) tarball=$MSB_NPM_REGISTRY/${tarball#*.org/} ;; esac
  fetch "$tarball" package.tgz
  if [ -n "$integrity" ]; then
    matches "$integrity" || mismatch "the registry"
  elif [ -n "$shasum" ]; then
    [ "$shasum  -" = "$(sha1sum <package.tgz)" ] || mismatch "the registry"
  fi
elif [ -n "${MSB_RESOLVE:-}" ]; then
  { npm view --loglevel=error -- "$package" dist.integrity >/out/answer && [ -s /out/answer ]; } || failed
  exit
else
  npm pack --loglevel=error -- "$package" || failed
fi
[ ! -f /dev/msb-build/lock/downloads ] || matches "$(cut -d' ' -f2 /dev/msb-build/lock/downloads)" || mismatch "the lock"
tar -xzf ./*.tgz -C "/out$2" --no-same-owner --no-same-permissions --strip-components 1

shift
exec /bin/sh /dev/msb-build/link/link.sh "$@"
