#!/bin/sh
# Go's part of store.sh.

install() {
  # go.sum checks each file. This module has no requirements, so any Go can read it.
  export GOFLAGS=-mod=mod GO111MODULE=on GOSUMDB=off GOTOOLCHAIN=local GOWORK=off GOPATH="$HOME/go"
  echo 'module prebake.invalid' >go.mod
  awk '!sub(/\/go\.mod$/, "", $2) { print $1 "@" $2 }' go.sum >/tmp/modules
  awk 'sub(/\/go\.mod$/, "", $2) { print $1 "@" $2 }' go.sum >/tmp/manifests
  xargs -r go mod download </tmp/modules && xargs -r go list -m </tmp/manifests >/dev/null
}
fetch() {
  [ -z "${MSB_INDEX:-}" ] || export GOPROXY="$MSB_INDEX" GONOPROXY=none
  install || { echo "To fetch through another proxy, set go.proxy, or set GOPROXY in env." >&2 && return 1; }
}
check() { export GOPROXY=off GONOPROXY=none && install; }
# Go unpacks the archives as it needs them.
kept() { echo "$GOMODCACHE/cache/download"; }
