#!/bin/sh
# list DIR: prints "ID NAME" for each ref, each commit that only a worktree holds, and each end of history.
[ -e "$1/.git" ] || { echo absent && exit; }
enter "$1"
git for-each-ref --format='%(objectname) %(refname)' refs/heads refs/remotes
git worktree list --porcelain | sed -n 's/^HEAD //p' | commits | while read -r head; do
  [ -z "$(git rev-list --max-count=1 "$head" --not --branches --remotes)" ] || echo "$head detached"
done
shallow=$(git rev-parse --git-path shallow)
[ ! -f "$shallow" ] || sed 's/$/ shallow/' "$shallow"
