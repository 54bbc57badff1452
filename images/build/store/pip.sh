#!/bin/sh
# pip's part of store.sh.

export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PIP_PROGRESS_BAR=off
wheels=$HOME/.local/share/wheels

fetch() {
  mkdir -p "$wheels"
  [ -z "${MSB_INDEX:-}" ] || export PIP_INDEX_URL="$MSB_INDEX"
  [ "$MSB_SCRIPTS" = true ] || export PIP_ONLY_BINARY=:all:
  python3 -m pip wheel --wheel-dir "$wheels" --requirement "./$MSB_LOCKFILE" && return
  [ "$MSB_SCRIPTS" = true ] || echo "If a package has no wheel, set scripts = true, and put what its build needs in packages." >&2
  echo "If the index needs a login, set pypi." >&2
  return 1
}
check() { python3 -m pip install --no-index --retries 0 --no-compile --target /tmp/installed --requirement "./$MSB_LOCKFILE"; }
kept() { echo "$wheels"; }
