#!/bin/sh
# volumes UID:GID DIR...: a new volume is root's, so this gives each empty one to the user.
set -e
user=$1
shift
for dir; do
  if [ -z "$(find "$dir" -mindepth 1 -maxdepth 1 ! -name lost+found)" ]; then chown -h "$user" "$dir"; fi
done
