#!/bin/sh
# pnpm's part of store.sh.

install() { pnpm fetch --ignore-scripts --ignore-pnpmfile --store-dir "$MSB_STORE" --reporter append-only "$@"; }
fetch() {
  install || return
  # These lead to the directory that we fetched in.
  rm -rf "$MSB_STORE"/*/projects
}
# What pnpm has checked of a lockfile holds for one registry, and the project may have another than the build.
check() { pnpm_config_trust_lockfile=true install --offline; }
kept() { printf '%s\n' "$MSB_STORE" "${XDG_CACHE_HOME:-$HOME/.cache}/pnpm"; }
