#!/bin/sh
# npm's part of store.sh.

install() { npm ci --ignore-scripts --no-audit --no-fund --loglevel=error --cache "$HOME/.npm" "$@"; }
fetch() { install; }
check() { install --offline; }
kept() { echo "$HOME/.npm/_cacache"; }
