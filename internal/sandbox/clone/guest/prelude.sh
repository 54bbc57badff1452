#!/bin/sh
# The start of each script here.
set -eu
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GIT_LFS_SKIP_SMUDGE=1 GIT_NO_REPLACE_OBJECTS=1

# An agent's hook must not hold up the saving of its work.
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }

# enter DIR: from here on git uses that repository, and never one above it.
enter() {
  cd "$1"
  export GIT_DIR="$PWD/.git"
}

# commits: keeps those lines of its input that name a commit in this repository.
commits() { git cat-file --batch-check='%(objectname) %(objecttype)' | sed -n 's/ commit$//p'; }
