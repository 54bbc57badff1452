#!/bin/sh
# in TARGET NAME [SIZE MODE]: writes its input to TARGET, or to TARGET/NAME if TARGET is a directory.
# With SIZE the input is one file, and without it a tar archive of a directory's content.
set -e
case $1 in \~ | \~/*) target=$HOME${1#?} ;; /*) target=$1 ;; *) target=./$1 ;; esac
case $target in */) mkdir -p "$target" ;; esac
if [ -d "$target" ]; then target=$target/$2; fi
if [ $# = 2 ]; then
  mkdir -p "$target"
  cd "$target"
  exec tar -x -o -f -
fi
[ ! -d "$target" ] || { echo "$target is a directory" >&2 && exit 1; }
mkdir -p "${target%/*}/"
[ -w "${target%/*}/" ] || { echo "its user may not write to ${target%/*}" >&2 && exit 1; }
# A copy that is cut short must not replace a whole file.
partial=${target%/*}/.msbtf-partial.$$
trap 'rm -f "$partial"' EXIT
cat >"$partial"
[ "$(wc -c <"$partial")" -eq "$3" ] || { echo "only a part of the file has arrived" >&2 && exit 1; }
chmod "$4" "$partial"
mv -f "$partial" "$target"
