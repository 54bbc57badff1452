#!/bin/sh
# npm's part of store.sh.

install() { npm ci --ignore-scripts --no-audit --no-fund --loglevel=error --cache "$HOME/.npm" "$@"; }
fetch() {
  mkdir /tmp/shell && ln -s /dev/msb-build/shell/npm-shell.sh /tmp/shell/sh
  PATH="/tmp/shell:$PATH" npm_config_script_shell=/tmp/shell/sh install
}
steady() {
  node /dev/msb-build/manager/npm-steady.js "$(kept)" "./$MSB_LOCKFILE"
  [ ! -d "$(kept)" ] || find "$(kept)" -mindepth 1 -type d -empty -delete
}
check() { install --offline; }
kept() { echo "$HOME/.npm/_cacache"; }
