#!/bin/sh
# receive DIR [FORMAT]: takes in commits. With FORMAT it makes the repository, and checks it out.
# Its input is lines of "KIND VALUE", an empty line, and a pack.
format=${2:-}
if [ -n "$format" ]; then
  mkdir -p "$1"
  # An older git has only sha1, and no such option.
  if [ "$format" = sha1 ]; then GIT_DEFAULT_HASH=sha1 git init --quiet "$1"; else git init --quiet --object-format="$format" "$1"; fi
fi
enter "$1"
notes=$(mktemp -d)
trap 'rm -rf "$notes"' EXIT
touch "$notes/refs" "$notes/shallow"
while read -r kind value && [ -n "$kind" ]; do
  case $kind in
    ref) printf 'update %s\n' "$value" >>"$notes/refs" ;;
    branch) git symbolic-ref HEAD "refs/heads/$value" ;;
    shallow) echo "$value" >>"$notes/shallow" ;;
    name | email) set_author "$kind" "$value" ;;
    upstream)
      branch=$(git symbolic-ref HEAD)
      git config "branch.${branch#refs/heads/}.remote" "${value%% *}"
      git config "branch.${branch#refs/heads/}.merge" "${value#* }"
      ;;
    url | pushurl)
      git config --add "remote.${value%% *}.$kind" "${value#* }"
      git config "remote.${value%% *}.fetch" "+refs/heads/*:refs/remotes/${value%% *}/*"
      ;;
  esac
done
# A commit that is here already keeps the history that it has.
git cat-file --batch-check <"$notes/shallow" | sed -n 's/ missing$//p' >"$notes/new"
git index-pack --stdin >/dev/null
commits <"$notes/new" >"$notes/shallow"
[ ! -s "$notes/shallow" ] || cat "$notes/shallow" >>"$GIT_DIR/shallow"
git update-ref --no-deref --stdin <"$notes/refs"
if [ -n "$format" ] && [ -s "$notes/refs" ]; then git read-tree --reset -u HEAD; fi
