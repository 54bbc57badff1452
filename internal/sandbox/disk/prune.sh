#!/bin/sh
# prune UPPER IMAGE PATH...: deletes from an overlay's upper layer all that lies outside each PATH,
# so that the image at IMAGE shows there again. It may be cut short, and run again.
set -eu
upper=$1 image=$2
shift 2

# The kept paths are kept_1 to kept_$count, because a name can hold any character.
count=0
keep() {
  count=$((count + 1))
  eval "kept_$count=\$1"
}

# follow PATH keeps what PATH leads to, and each link of the guest's on the way.
follow() {
  rest=${1#/} here='' links=0
  while [ -n "$rest" ]; do
    name=${rest%%/*}
    case $rest in */*) rest=${rest#*/} ;; *) rest='' ;; esac
    case $name in
      '' | .) continue ;;
      ..) here=${here%/*} && continue ;;
    esac
    if [ -L "$upper$here/$name" ]; then
      link=$upper$here/$name
      keep "$here/$name"
    elif [ ! -e "$upper$here/$name" ] && [ -L "$image$here/$name" ]; then
      link=$image$here/$name
    else
      here=$here/$name
      continue
    fi
    [ $((links += 1)) -le 40 ] || return 0
    target=$(readlink "$link" && echo .)
    rest=${target%?.}/$rest
    case $rest in /*) here='' ;; esac
  done
  keep "$here"
}

# judge PATH sets verdict to kept, to above if something below it is, or else to nothing.
judge() {
  verdict='' i=0 kept=''
  while [ $((i += 1)) -le "$count" ]; do
    eval "kept=\$kept_$i"
    case $1/ in "$kept"/*) verdict=kept && return ;; esac
    case $kept in "$1"/*) verdict=above ;; esac
  done
}

# A directory above a kept path stays, and must not hide the image's owner and mode.
reset() {
  [ -d "$image$1" ] || return 0
  chown "$(stat -L -c %u:%g "$image$1/")" "$upper$1"
  chmod "0$(printf %04d "$(stat -L -c %a "$image$1/")")" "$upper$1"
}

prune() {
  for entry in "$upper$1"/* "$upper$1"/.[!.]* "$upper$1"/..?*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    judge "${entry#"$upper"}"
    if [ "$verdict" = above ] && [ -d "$entry" ] && [ ! -L "$entry" ]; then
      prune "${entry#"$upper"}"
    elif [ "$verdict" != kept ]; then
      # rm fails on a file that the guest has made immutable.
      rm -rf "$entry" 2>/dev/null || { chattr -R -f -ia "$entry" 2>/dev/null || true; rm -rf "$entry"; }
    fi
  done
  reset "$1"
}

for path; do
  follow "$path"
  # A kept repository keeps its other worktrees, which hold work that is not committed.
  for note in "$upper$here"/.git/worktrees/*/gitdir; do
    if [ -f "$note" ] && [ ! -L "$note" ] && IFS= read -r tree <"$note"; then
      admin=${note#"$upper"}
      case $tree in /*) ;; *) tree=${admin%/*}/$tree ;; esac
      case $tree in ?*/.git) follow "${tree%/.git}" ;; esac
    fi
  done
done
[ ! -d "$upper" ] || prune ''
sync -f "$upper/.." 2>/dev/null || sync
echo pruned
