#!/bin/sh
# publish DIR: moves the staged clone into DIR, and lists what was there and differs. It replaces
# nothing, and can be run again after an interruption: .git, which marks the end, goes last.
stage=$1/.msb-clone
device=$(stat -L -c %d "$1")

same() {
  if [ -L "$1" ] || [ -L "$2" ]; then [ "$(readlink "$1")" = "$(readlink "$2")" ]; else [ -f "$1" ] && [ -f "$2" ] && cmp -s "$1" "$2"; fi
}
merge() {
  for from in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    to=$2/${from##*/}
    if [ "$from" = "$stage/tree/.git" ] || { [ ! -e "$from" ] && [ ! -L "$from" ]; }; then
      continue
    elif [ ! -e "$to" ] && [ ! -L "$to" ]; then
      mv "$from" "$to"
    # What is mounted below DIR may be the host's.
    elif [ -d "$from" ] && [ ! -L "$from" ] && [ -d "$to" ] && [ ! -L "$to" ] && [ -w "$to" ] && [ "$(stat -c %d "$to")" = "$device" ]; then
      merge "$from" "$to"
    elif ! same "$from" "$to"; then
      printf '%s\0' "${from#"$stage/tree/"}"
    fi
  done
}

# A submodule counts as checked out once it is in the settings. One with a bad URL works without.
(cd "$stage/tree" && git submodule --quiet init && git submodule --quiet foreach --recursive 'git submodule --quiet init') >/dev/null 2>&1 || true
if [ -d "$1/lost+found" ] && [ ! -e "$stage/ready" ]; then
  mkdir -p "$stage/tree/.git/info"
  echo /lost+found/ >>"$stage/tree/.git/info/exclude"
fi
# A VM that is killed must not keep the mark without the files.
sync
touch "$stage/ready"
merge "$stage/tree" "$1"
mv "$stage/tree/.git" "$1/.git"
rm -rf "$stage"
sync
