#!/bin/sh
# uv's part of store.sh.

no_build=--no-build
[ "$MSB_SCRIPTS" = false ] || no_build=

install() {
  # A line has the extras and groups to leave out, so that no two of the rest conflict.
  while read -r without; do
    # shellcheck disable=SC2086 # flags, and names with no spaces
    uv sync --frozen --all-packages --no-install-local --all-extras --all-groups $without $no_build "$@" || return
  done <.msb-passes
  find /tmp/set -name .msb-build-requirements | while read -r requirements; do
    # shellcheck disable=SC2086 # a flag, or nothing
    rm -rf /tmp/backend && uv pip install --target /tmp/backend $no_build --requirements "$requirements" "$@" || exit
  done
}
fetch() {
  install && return
  [ -z "$no_build" ] || echo "If a package has no wheel, set scripts = true, and put what its build needs in packages." >&2
  echo "If the index needs a login, set pypi." >&2
  return 1
}
steady() {
  # uv asks an interpreter again.
  rm -rf "$(uv cache dir)"/interpreter-v*
  perl /dev/msb-build/manager/uv-steady.pl "$(uv cache dir)"
}
check() { install --offline; }
kept() { uv cache dir && uv python dir; }
