#!/bin/sh
# out SOURCE: prints a tar archive. Its first entry is SOURCE: the directory "./", or one file.
set -e
case $1 in \~ | \~/*) source=$HOME${1#?} ;; /*) source=$1 ;; *) source=./$1 ;; esac
[ -e "$source" ] || { echo "the guest has no $1" >&2 && exit 1; }
if [ -d "$source" ]; then
  cd "$source"
  exec tar -c -f - .
fi
cd "${source%/*}/"
exec tar -c -h -f - "./${source##*/}"
