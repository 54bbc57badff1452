#!/bin/sh
# start NAME DETACH SETTINGS RUNNER DIR COUNT WORD...: starts a session, and join.sh follows. The first COUNT
# words are its command, and any others the command that resumes it in DIR. tmux would read some words as its
# own commands, so each word goes into a file, from which RUNNER reads it.
# shellcheck disable=SC2154 # sessions is in prelude.sh
start() {
  name=$1 dir=$sessions/$1 settings=$3 runner=$4 count=$6
  [ -z "$5" ] || cd "$5" 2>/dev/null || true
  shift 6
  command -v -- "$1" >/dev/null || { echo "the guest has no program $1" >&2 && exit 127; }
  (
    set -e
    umask 077
    rm -rf "$dir"
    mkdir -p "$dir"
    printf %s "$settings" >"$dir/tmux.conf"
    printf %s "$runner" >"$dir/run"
    printf '%s\0' "$PWD" >"$dir/command"
    list=fresh index=0
    for word; do
      if [ "$list$index" = "fresh$count" ]; then list=resume index=0; fi
      printf %s "$word" >"$dir/$list.$index"
      [ "$list" = resume ] || printf '%s\0' "$word" >>"$dir/command"
      index=$((index + 1))
    done
    # A crash must not make the guest forget the session.
    sync "$dir/command" "$dir" 2>/dev/null || true
  )
  # shellcheck disable=SC2181 # set -e would not hold in a condition
  [ $? = 0 ] || exit 1
  size=$(stty size 2>/dev/null)
  case $size in '' | 0*) size='50 160' ;; esac
  SHELL=$(command -v bash || echo /bin/sh) in_tmux "$name" -f "$dir/tmux.conf" new-session -d -s "$name" -x "${size#* }" -y "${size% *}" \
    /bin/sh "$dir/run" "$dir" </dev/null || exit 1
}
if ! runs "$1"; then
  start "$@"
  # A command that fails at once must not pass for one that runs.
  [ "$2" != true ] || sleep 1
fi
