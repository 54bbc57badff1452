#!/bin/sh
# hello WORKDIR PROGRAM...: prints the boot's ID, the user, and each PROGRAM that exists.
set -e
[ -d "$1" ] || { echo "its workdir $1 does not exist: mount something there, or make it in the image" && exit 1; }
shift
cat /proc/sys/kernel/random/boot_id
echo "$(id -u):$(id -g)"
for program; do
  if [ -x "$program" ]; then echo "$program"; fi
done
