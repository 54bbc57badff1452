#!/bin/sh
# Runs a command of the user's, and then gives all that it wrote one time, so that the same bytes make the same layer.
#
#   step.sh EPOCH NUMBER USER DIRECTORY CACHES COMMAND...
#
# NUMBER counts the commands in this root. Only root may set the time of every file, so this starts as root and
# runs the command as USER, if one is given. CACHES has a line for each cache of build outputs.
set -eu

# The names are unusual, because a variable that the command inherits must keep its value.
msb_number=$2 msb_user=$3 msb_dir=$4 msb_caches=$5 msb_path=$PATH
PATH=/usr/bin:/bin:$PATH
export SOURCE_DATE_EPOCH="${SOURCE_DATE_EPOCH:-$1}"
shift 5
# Files take their times from a clock of their own, which moves in ticks.
msb_started=$(: >/dev/shm/msb-started && find /dev/shm/msb-started -printf %C@ 2>/dev/null) || msb_started=$(date +%s) || true
sleep 0.02 || true

# field DATABASE KEY N is empty for a number that has no entry.
field() {
  getent "$1" "$2" | cut -d: -f"$3" | grep . ||
    case $2 in *[!0-9]*) echo "the image's /etc/$1 has no $2: create it in an earlier step, or choose another user" >&2 && exit 1 ;; esac
}

(
  msb_owner=0:0
  if [ -n "$msb_user" ]; then
    msb_uid=$(field passwd "${msb_user%%:*}" 3)
    msb_gid=$(field passwd "${msb_user%%:*}" 4) msb_groups=--init-groups
    if [ "${msb_user#*:}" != "$msb_user" ]; then
      msb_gid=$(field group "${msb_user#*:}" 3) msb_groups=--clear-groups
      : "${msb_gid:=${msb_user#*:}}"
    fi
    [ -n "$msb_uid" ] || msb_uid=${msb_user%%:*} msb_groups=--clear-groups
    if [ "$HOME" = "$(field passwd 0 6)" ]; then HOME=$(field passwd "$msb_uid" 6) && : "${HOME:=/}"; fi
    msb_owner=$msb_uid:${msb_gid:-0}
    # A program may open /dev/stdout by its name.
    chown "$msb_uid" /proc/self/fd/1 /proc/self/fd/2 || true
    set -- "$(command -v setpriv)" --reuid "$msb_uid" --regid "${msb_gid:-0}" $msb_groups -- "$@"
  fi
  if [ ! -e "$msb_dir" ]; then
    msb_top=$msb_dir
    until [ -e "${msb_top%/*}/" ]; do msb_top=${msb_top%/*}; done
    mkdir -p -- "$msb_dir"
    chown -R "$msb_owner" -- "$msb_top"
  fi
  cd -- "$msb_dir"
  unset OLDPWD
  PATH=$msb_path
  exec "$@"
)

if [ -x /usr/bin/perl ] && find / -maxdepth 0 -printf '' 2>/dev/null; then
  exec env -i PATH=/usr/bin:/bin perl /dev/msb-build/step/times.pl "$msb_started" "$msb_number" "$msb_caches"
fi
# Another stage of a Dockerfile may have only BusyBox, which goes by whole seconds. With less than that, the times stay.
set +e
exec 2>/dev/null
touch -d "@$((${msb_started%.*} - 2))" /dev/shm/msb-started || exit 0
newest=$(find / -xdev -type f ! -newer /dev/shm/msb-started ! -path /etc/hosts ! -path /etc/resolv.conf -exec stat -c %Y {} + | sort -n | tail -n 1)
find / -xdev \( -newer /dev/shm/msb-started -o -path /var/opt \) -exec touch -c -h -d "@$((newest + msb_number + 1))" {} + || true
