#!/bin/sh
# status DIR: prints what no branch holds, in records of "KIND VALUE" that end in NUL. The files
# of a worktree follow its record, as git status lists them.
enter "$1"
git stash list --format=%gd | while read -r stash; do printf 'stash %s\0' "$stash"; done
git ls-files -z --stage | tr '\0\n' '\n?' | sed -n 's/^160000 [^\t]*\t//p' | while IFS= read -r path; do
  [ ! -e "$path/.git" ] || printf 'submodule %s\0' "$path"
done
# The first is this one, though a submodule's goes by another name.
others=$(git worktree list --porcelain | sed -n 's/^worktree //p' | sed 1d)
unset GIT_DIR
printf '%s\n' "$1" "$others" | while IFS= read -r tree; do
  if [ -z "$tree" ] || [ ! -e "$tree/.git" ]; then continue; fi
  printf 'worktree %s\0' "$tree"
  git -C "$tree" status --porcelain -z --untracked-files=normal --no-renames --ignore-submodules=all
done
