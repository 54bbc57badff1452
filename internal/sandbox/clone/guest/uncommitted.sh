#!/bin/sh
# uncommitted DIR: its input is the paths to remove, an empty line, and a tar archive of the files to write.
cd "$1" || exit
while IFS= read -r path && [ -n "$path" ]; do
  rm -f "./$path"
  # A file may take the place of a directory that is now empty.
  case $path in */*) rmdir -p "./${path%/*}" 2>/dev/null || true ;; esac
done
tar -x -o -f -
