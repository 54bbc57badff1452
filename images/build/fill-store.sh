#!/bin/sh
# Fills the agent's store of the package manager $1, in /out. Each three further arguments are a
# set: its name, its lockfile's directory in the context, and whether packages may be built.
set -eu

fetch_pnpm() {
  # Not every version reads NPM_CONFIG_USERCONFIG.
  ln -sf "$NPM_CONFIG_USERCONFIG" "$HOME/.npmrc"
  CI=true pnpm fetch --ignore-scripts --ignore-pnpmfile --store-dir "$MSB_STORE" --reporter append-only || return
  # These lead to the directory that we fetched in.
  rm -rf "$MSB_STORE"/*/projects
}

fetch_uv() {
  no_build=--no-build
  [ "$1" = false ] || no_build=
  set -- uv sync --frozen --all-packages --no-install-local $no_build
  # A project may declare that some of its extras and groups conflict.
  "$@" --all-extras --all-groups || "$@" || {
    [ -z "$no_build" ] || echo "If a package has no wheel, set scripts = true, and put what its build needs in packages." >&2
    return 1
  }
  # shellcheck disable=SC2016 # the inner shell expands them
  find /tmp/set -name .msb-build-requirements -print0 |
    xargs -0 -r -n 1 sh -c 'rm -rf /tmp/backend && uv pip install --target /tmp/backend $0 --requirements "$1"' "$no_build"
}

fetch_go() {
  # go.sum checks each file. This module has no requirements, so any Go can read it.
  export GOMODCACHE="$MSB_STORE" GOPATH="${MSB_STORE%/pkg/mod}" GOFLAGS=-mod=mod GO111MODULE=on GOSUMDB=off GOTOOLCHAIN=local GOWORK=off
  echo 'module prebake.invalid' >go.mod
  awk '!sub(/\/go\.mod$/, "", $2) { print $1 "@" $2 }' go.sum >/tmp/modules
  awk 'sub(/\/go\.mod$/, "", $2) { print $1 "@" $2 }' go.sum >/tmp/manifests
  if ! { xargs -r go mod download </tmp/modules && xargs -r go list -m </tmp/manifests >/dev/null; }; then
    echo "To fetch through another proxy, set GOPROXY in env." >&2
    return 1
  fi
}

manager=$1
shift
export HOME=/home/agent
while [ $# -gt 0 ]; do
  echo "fetching the set $1"
  cd / && rm -rf /tmp/set && cp -R "/dev/msb-build/sets/$1" /tmp/set && cd "/tmp/set/$2"
  if ! command -v git >/dev/null && grep -Eqs 'type: git\b|source = \{ git =' pnpm-lock.yaml uv.lock; then
    /bin/sh /dev/msb-build/unpack/apt-unpack.sh git
  fi
  "fetch_$manager" "$3" || { echo "cannot fetch the set $1" >&2 && exit 1; }
  shift 3
done

case $manager in
  pnpm) set -- "$MSB_STORE" "$HOME/.cache/pnpm" ;;
  uv) set -- "$(uv cache dir)" "$(uv python dir)" ;;
  # Go unpacks the archives as it needs them.
  go) set -- "$MSB_STORE/cache/download" ;;
esac
mkdir -p "/out$HOME"
for dir; do
  [ ! -d "$dir" ] || { mkdir -p "/out${dir%/*}" && cp -a "$dir" "/out$dir" && chown -R -h agent:agent "/out$dir"; }
done
chown -R -h agent:agent "/out$HOME"
