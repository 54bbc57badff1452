#!/bin/sh
# The start of each script here.
set -eu
unset CDPATH GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY GIT_NAMESPACE
export LC_ALL=C GIT_TERMINAL_PROMPT=0 GIT_OPTIONAL_LOCKS=0 GIT_LFS_SKIP_SMUDGE=1 GIT_NO_REPLACE_OBJECTS=1 GIT_NO_LAZY_FETCH=1

# An agent's hook must not hold up the saving of its work.
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false "$@"; }

has_git() { (unset -f git && command -v git >/dev/null); }

# is_git_dir DIR: DIR has a repository's files, and no checkout around them.
is_git_dir() { [ ! -e "$1/.git" ] && [ -f "$1/HEAD" ] && [ -d "$1/objects" ] && [ -d "$1/refs" ]; }

# enter DIR: from here on git uses that repository, and never one above it.
enter() {
  cd "$1"
  export GIT_DIR="$PWD/.git" GIT_WORK_TREE="$PWD"
  if is_git_dir .; then GIT_DIR=$PWD; fi
}

# common_dir: prints the directory that the repository's worktrees share.
common_dir() { found=$(git rev-parse --git-common-dir) && cd "$found" && pwd -P; }

# commits: keeps those lines of its input that name a commit in this repository.
commits() { git cat-file --batch-check='%(objectname) %(objecttype)' | sed -n 's/ commit$//p'; }

# objects: keeps those lines of its input that name any object in this repository.
objects() { git cat-file --batch-check='%(objectname)' | sed '/ missing$/d'; }

# set_author KEY VALUE: sets the repository's user.KEY, or with no VALUE unsets it. What the guest has set itself stays.
set_author() {
  ours=$(git config --local --get "msb.$1" || true)
  if [ "$2" = "$ours" ] || [ "$(git config --local --get "user.$1" || true)" != "$ours" ]; then return; fi
  for section in user msb; do
    if [ -n "$2" ]; then git config --local -- "$section.$1" "$2"; else git config --local --unset "$section.$1"; fi
  done
}
