#!/bin/sh
# give DIR UID:GID: as root, makes DIR and gives it to the user, unless it holds anything but directories.
PATH=/usr/bin:/bin
[ "$(realpath -m "$1")" = "$1" ] || { echo "$1 goes through a symbolic link" >&2 && exit 1; }
mkdir -p "$1"
[ -z "$(find "$1" -mindepth 1 -maxdepth 1 ! -type d)" ] || { echo "$1 holds another user's files" >&2 && exit 1; }
chown -h "$2" "$1"
