#!/bin/sh
# list DIR: prints "ID NAME" for each ref, each stash, each commit that only a worktree holds, and
# each end of history. The first line names the repository, which several worktrees can share.
[ -e "$1/.git" ] || is_git_dir "$1" || { echo absent && exit; }
enter "$1"
common=$(common_dir)
printf '%s\n' "$common" | git hash-object --stdin | sed 's/$/ repository/'
git for-each-ref --format='%(objectname) %(refname)'
if git show-ref --quiet --verify refs/stash; then
  stashes=$(git rev-list --walk-reflogs refs/stash)
  for stash in $stashes; do echo "$stash stash"; done
fi
# A rebase or a merge that has stopped holds what it put aside in no ref.
for admin in "$common" "$common"/worktrees/*; do
  cat "$admin"/rebase-*/autostash "$admin/MERGE_AUTOSTASH" 2>/dev/null | commits | sed 's/$/ stash/'
done
worktrees=$(git worktree list --porcelain)
printf '%s\n' "$worktrees" | sed -n 's/^HEAD //p' | commits | while read -r head; do
  [ -z "$(git rev-list --max-count=1 "$head" --not --branches --remotes)" ] || echo "$head detached"
done
[ ! -f "$common/shallow" ] || sed 's/$/ shallow/' "$common/shallow"
# The branches and tags that a remote has all the commits of are marked as pushed.
unpushed=$(git rev-list --branches --tags --not --remotes)
{ echo "$unpushed" && git for-each-ref --format='%(objectname) %(objectname) %(*objectname)' refs/heads refs/tags; } |
  awk 'NF == 1 { unpushed[$1] } NF > 1 && !($NF in unpushed) { print $1, "pushed" }'
