#!/bin/sh
# snapshot DIR FORMAT: makes a commit of all that is not committed in each worktree of a repository. Its
# input is the IDs that the host has. It prints records of "KIND VALUE" that end in NUL, an empty
# record, and a pack. The new objects and index go into a scratch directory, so the repository
# does not change.
#
#   commit ID NAME   the commit, as git stash makes one; NAME is empty for DIR itself
#   tree PATH        the worktree of the records that follow
#   nested PATH      another repository inside that worktree, relative to it
#   gitdir PATH      the repository of a submodule, which may no longer be checked out
#   lfs ID           a commit of the Git LFS files that no remote has
#   problem TEXT     something that could not be read
set -e
record() { printf '%s %s\0' "$1" "$2"; }

if [ ! -d "$1" ] || { [ ! -e "$1/.git" ] && ! has_git; }; then printf '\0' && exit; fi

# The guest's disk may be full, and /tmp small, so the scratch directory goes where there is most room.
room=0 scratch=
for place in "${TMPDIR:-/tmp}" /var/tmp /dev/shm; do
  [ -w "$place" ] || continue
  for old in "$place"/msb-snapshot.*; do
    process=${old##*/msb-snapshot.}
    kill -0 "${process%%.*}" 2>/dev/null || rm -rf "$old" 2>/dev/null || true
  done
  free=$(df -Pk "$place" | awk 'NR == 2 { print $4 }')
  if [ "${free:-0}" -gt "$room" ]; then room=$free scratch=$place; fi
done
scratch=$(mktemp -d "$scratch/msb-snapshot.$$.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

enter "$1"
own_tree=$PWD
if [ "$GIT_DIR" = "$PWD" ]; then
  own_tree=
elif [ ! -e .git ]; then
  # The files are still the agent's work after it has deleted their repository.
  GIT_DIR=$scratch/repository
  GIT_DEFAULT_HASH=$2 git init --quiet
  mkdir -p "$GIT_DIR/info"
  printf '/.msb-clone/\n/lost+found/\n' >"$GIT_DIR/info/exclude"
fi
common=$(common_dir)
own=$(git rev-parse --absolute-git-dir)
objects | sed 's/^/^/' >"$scratch/shared"
: >"$scratch/made"
mkdir -p "$scratch/objects/info"
printf '%s\n' "$common/objects" >"$scratch/objects/info/alternates"
export GIT_OBJECT_DIRECTORY="$scratch/objects" GIT_INDEX_FILE="$scratch/index"

# A filter such as Git LFS would keep a file's content in the guest, and give git only a pointer.
git config --name-only --get-regexp '^filter\.' | sed 's/\.[^.]*$//' | sort -u >"$scratch/filters"
plain() {
  while IFS= read -r filter; do
    set -- -c "$filter.clean=" -c "$filter.process=" -c "$filter.required=false" "$@"
  done <"$scratch/filters"
  git -c core.safecrlf=false -c core.splitIndex=false -c core.ignoreStat=false -c core.sparseCheckout=false -c index.sparse=false "$@"
}

# commit MESSAGE TREE [-p PARENT]...: the same files give the same commit, so that a second fetch brings nothing.
commit() {
  message=$1
  shift
  GIT_AUTHOR_NAME=msbtf GIT_AUTHOR_EMAIL='' GIT_AUTHOR_DATE="@$time +0000" \
    GIT_COMMITTER_NAME=msbtf GIT_COMMITTER_EMAIL='' GIT_COMMITTER_DATE="@$time +0000" \
    git commit-tree --no-gpg-sign -m "$message" "$@"
}

# tree_of STAGES: prints the tree of the index's entries in those stages, since git writes no tree of a conflict.
tree_of() {
  rm -f "$GIT_INDEX_FILE"
  sed -n "s/^\([0-7]* [0-9a-f]*\) [$1]/\1 0/p" "$scratch/entries" | plain update-index --index-info
  plain write-tree
}

# edited_seeds . [EXCLUSION]...: msb-seed has git ignore the manifests that it puts in, but an edit to one is work.
edited_seeds() {
  shift
  # shellcheck disable=SC2016 # the inner shell expands these
  plain ls-files -z --others --exclude=node_modules -- ':(glob)**/.msb-seed/record' "$@" 2>/dev/null | xargs -0 sh -c 'for record; do
    [ -f "$record" ] || continue
    for name in package.json package-lock.json; do
      file=${record%.msb-seed/record}$name
      if [ -f "$file" ] && grep -q -- "^$name " "$record" && ! grep -qxF -- "$name sha256:$(sha256sum <"$file" | cut -c -64)" "$record"; then
        printf "%s\0" "$file"
      fi
    done
  done' sh
}

# add_files brings the scratch index up to the worktree.
add_files() {
  # git does not look at a file that is marked as unchanged, or as outside a sparse checkout.
  plain ls-files -v >"$scratch/marks"
  sed -n 's/^[a-z] //p' "$scratch/marks" | plain update-index --no-assume-unchanged --stdin
  sed -n 's/^[Ss] //p' "$scratch/marks" >"$scratch/sparse"
  if [ -s "$scratch/sparse" ]; then
    plain update-index --no-skip-worktree --stdin <"$scratch/sparse"
    plain ls-files --deleted | grep -Fxf "$scratch/sparse" >"$scratch/missing" || true
    plain update-index --skip-worktree --stdin <"$scratch/missing"
  fi
  plain add --update --ignore-errors 2>"$scratch/errors" || record problem "$(head -c 1000 "$scratch/errors")"

  # What is mounted inside the worktree is not on this disk.
  set -- .
  while read -r _ point _; do
    case $point in *\\*) point=$(printf %b "$(printf %s "$point" | sed 's/\\/\\0/g')") ;; esac
    case $point in "$PWD"/*) set -- "$@" ":(exclude,literal)${point#"$PWD"/}" ;; esac
  done </proc/self/mounts
  plain ls-files -z --others --exclude-standard -- "$@" >"$scratch/others" 2>"$scratch/errors"
  # git only warns of a directory that it cannot read.
  if grep 'could not open directory' "$scratch/errors" >"$scratch/unread"; then record problem "$(head -c 1000 "$scratch/unread")"; fi
  edited_seeds "$@" >>"$scratch/others"
  # shellcheck disable=SC2016 # the inner shell expands these
  xargs -0 sh -c 'for path; do
    case $path in */) printf "nested %s\0" "${path%/}" && continue ;; esac
    if [ -L "$path" ] || [ -r "$path" ] || [ ! -e "$path" ]; then printf "%s\0" "$path" >&3; else printf "problem %s cannot be read\0" "$path"; fi
  done' sh <"$scratch/others" 3>"$scratch/new"
  plain update-index -z --add --remove --replace --stdin <"$scratch/new"

  plain ls-files -z --stage >"$scratch/entries"
  # shellcheck disable=SC2016 # the inner shell expands these
  tr '\0\n' '\n\001' <"$scratch/entries" | sed -n 's/^160000 [0-9a-f]* [0-3].//p' | tr '\n\001' '\0\n' |
    xargs -0 sh -c 'for path; do [ -z "$(ls -A -- "$path" 2>/dev/null)" ] || printf "nested %s\0" "$path"; done' sh
}

# save NAME GITDIR [TREE]: a worktree whose files are gone still has its index.
save() {
  name=$1 GIT_DIR=$2 GIT_WORK_TREE=${3:-$scratch}
  cd "$GIT_WORK_TREE"
  rm -f "$GIT_INDEX_FILE"
  if [ -f "$GIT_DIR/index" ]; then cp -p "$GIT_DIR/index" "$GIT_INDEX_FILE"; elif [ -z "$3" ]; then return; fi
  record tree "$3"
  time=0 committed=$(git hash-object -t tree --stdin </dev/null)
  if head=$(git rev-parse --quiet --verify 'HEAD^{commit}'); then
    time=$(git rev-list --max-count=1 --timestamp "$head" | cut -d' ' -f1) committed=$(git rev-parse "$head^{tree}")
  fi
  # The host may lack HEAD, as in a repository that the guest has cloned for itself. Its files then stand in for its history.
  if [ -z "$head" ] || [ -n "$(git rev-list --max-count=1 --stdin "$head" <"$scratch/shared")" ]; then
    head=$(commit 'The files of HEAD' "$committed")
  fi
  sides=
  if ! staged=$(plain write-tree 2>/dev/null); then
    plain ls-files --stage >"$scratch/entries"
    mv "$GIT_INDEX_FILE" "$scratch/conflicted"
    staged=$(tree_of 02)
    theirs=$(commit 'Their side of the conflict' "$(tree_of 3)")
    base=$(commit 'The base of the conflict' "$(tree_of 1)")
    sides="-p $theirs -p $base"
    mv "$scratch/conflicted" "$GIT_INDEX_FILE"
  fi
  files=$staged
  if [ -n "$3" ]; then
    add_files
    files=$(plain write-tree)
  fi
  if [ "$files$staged$sides" = "$committed$committed" ]; then return; fi
  # shellcheck disable=SC2086 # sides is a list of options
  index=$(commit 'The index' "$staged" -p "$head" $sides)
  made=$(commit 'What was not committed' "$files" -p "$head" -p "$index")
  echo "$made" >>"$scratch/made"
  record commit "$made $name"
}

save '' "$own" "$own_tree"
for admin in "$common"/worktrees/*; do
  if [ ! -f "$admin/gitdir" ] || [ "$admin" = "$own" ]; then continue; fi
  tree=$(cd "$admin" && link=$(cat gitdir) && [ -f "$link" ] && cd "${link%/*}" && pwd -P) || tree=
  save "${admin##*/}" "$admin" "$tree"
done
GIT_DIR=$own GIT_WORK_TREE=$scratch
cd "$scratch"

for admin in "$common" "$common"/worktrees/*; do
  [ ! -d "$admin/modules" ] || find "$admin/modules" -type d -exec test -f '{}/HEAD' -a -d '{}/objects' ';' -prune -exec printf 'gitdir %s\0' '{}' ';'
done

# A commit has only the pointer to a file in Git LFS.
if [ -d "$common/lfs/objects" ]; then
  rm -f "$GIT_INDEX_FILE"
  git rev-list --objects --stdin --all --reflog --not --remotes <"$scratch/made" | cut -d' ' -f1 | git cat-file --batch-check |
    awk '$2 == "blob" && $3 < 1024 { print $1 }' | git cat-file --batch |
    sed -n 's|^oid sha256:\(\([0-9a-f]\{2\}\)\([0-9a-f]\{2\}\)[0-9a-f]\{60\}\)$|lfs/objects/\2/\3/\1|p' >"$scratch/large"
  if [ -s "$scratch/large" ]; then
    (cd "$common" && GIT_WORK_TREE=$common && plain -c core.autocrlf=false update-index --add --remove --stdin <"$scratch/large")
    time=0 files=$(plain write-tree)
    made=$(commit 'The files in Git LFS that no remote has' "$files")
    echo "$made" >>"$scratch/made"
    record lfs "$made"
  fi
fi

printf '\0'
cat "$scratch/made" "$scratch/shared" | git pack-objects --quiet --revs --delta-base-offset --stdout
