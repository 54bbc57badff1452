#!/bin/sh
# write: its input is lines of "keep SUFFIX PATH" and "remove - PATH", an empty line, and a tar archive.
set -e
cd
umask 022
while IFS= read -r line && [ -n "$line" ]; do
  rest=${line#* }
  path=${rest#* }
  case $line in
    keep*)
      aside=$path${rest%% *}
      if [ -e "$aside" ]; then cmp -s -- "$path" "$aside" || mv -- "$aside" "$aside.$$"; fi
      mv -f -- "$path" "$aside"
      ;;
    remove*)
      rm -f -- "$path"
      # A skill is a directory, and must not stay behind as an empty one.
      rmdir -- "${path%/*}" 2>/dev/null || true
      ;;
  esac
done
tar -x -P -o -f -
# A restart after a crash copies nothing.
sync
