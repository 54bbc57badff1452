#!/bin/sh
# Bun's part of store.sh.

install() { bun install --frozen-lockfile --ignore-scripts --no-progress; }
fetch() {
  install || return
  # Bun names a package of any registry but npm's after that host, and the project may not name the build's mirror.
  find "$(kept)" -maxdepth 2 -type d -name '*@@?*@@@*' | while read -r dir; do
    plain=${dir%%@@*}@@@${dir##*@@@}
    [ -e "$plain" ] || cp -al "$dir" "$plain"
  done
}
# These are lists of versions, which a frozen install does not read.
steady() { find "$(kept)" -maxdepth 1 -name '*.npm' -delete; }
check() { install; }
kept() { bun pm cache && echo; }
