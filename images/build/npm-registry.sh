#!/bin/sh
# Defines how a tool is asked of an npm registry: $MSB_NPM_REGISTRY, else the one in the base's /etc/npmrc, else
# $MSB_NPM_DEFAULT. The script that reads this sets package.

registry=${MSB_NPM_REGISTRY:-$(sed -nE 's#^registry *= *"?(https?://[^"[:space:]]*).*#\1#p' /etc/npmrc 2>/dev/null | tail -n 1)}
registry=${registry:-$MSB_NPM_DEFAULT}
registry=${registry%/}

failed() { echo "cannot get the npm package ${package:?}: $1" | sed 's#//[^/ ]*@#//#g' >&2 && exit 1; }

# fetch URL FILE [OPTION]... gives the token to the registry's own host alone. curl drops it on a redirect to another.
fetch() {
  url=$1 file=$2
  shift 2
  case ${MSB_NPM_TOKEN:+$url} in "$(echo "$registry" | cut -d/ -f1-3)"/*) printf 'Authorization: Bearer %s\n' "$MSB_NPM_TOKEN" ;; esac |
    curl --fail --silent --show-error --location --globoff --retry 3 --connect-timeout 30 --proto =http,https \
      --header @- --write-out '%{http_code}' --output "$file" --url "$url" "$@" >/tmp/status ||
    case $(cat /tmp/status) in
      401 | 403) failed "$registry refuses the request. Check npm.token_secret, and the token in that secret" ;;
      404) failed "$registry does not have it. Check that address, and that the token may read the package" ;;
      *) failed "check that $registry can be reached, and the host that it names for its files" ;;
    esac
}

# ask NAME JQ-ARGUMENT... puts a question to the list of a package's versions.
ask() {
  fetch "$registry/$(echo "$1" | sed 's#/#%2f#')" /tmp/versions.json --compressed \
    --header 'Accept: application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8'
  shift
  jq "$@" /tmp/versions.json || failed "$registry does not answer as an npm registry. Check that address"
}
