#!/bin/sh
# With fetch as $1, fills the agent's store of the package manager $2, in /out. With check, installs from
# that store as the agent. The set's files are put in $3, and $4 is its lockfile there. $5 says whether
# packages may be built.
#
# The manager's own script defines fetch, check, and kept, which prints each directory of the store. It may define
# steady, which takes out what would differ in a later build: times, random names, and versions that the lockfile lacks.
# MSB_ALONE is set if no other set shares the store. A file of this set's would else hide what that one needs.
set -eu

phase=$1 root=$3
export HOME=/home/agent CI=true MSB_LOCKFILE="${4##*/}" MSB_SCRIPTS="$5"
unset NODE_ENV
if [ "$(id -u)" = 0 ]; then
  mkdir -p "$root"
  cp -R /dev/msb-build/set/. "$root"
fi
cd "$root/$(dirname -- "$4")"
steady() { :; }
# shellcheck source=/dev/null
. "/dev/msb-build/manager/$2.sh"

if [ "$phase" = check ] && [ "$(id -u)" = 0 ]; then
  chown -R -h agent:agent "$root"
  exec setpriv --reuid=agent --regid=agent --clear-groups /bin/sh "$0" "$@"
elif [ "$phase" = check ]; then
  # The project's registries decide where some managers look in their stores.
  [ ! -f .msb-registries ] || cp .msb-registries "$HOME/.npmrc"
  check || { echo "the set was fetched, and does not install from its store with the network shut, for the reason above" >&2 && exit 1; }
  exit
fi

if [ -n "${MSB_LOGIN_HOST:-}" ]; then
  case $MSB_LOGIN_TOKEN in *[[:space:]]*) echo "the token in token_secret holds a space or a line break: give the token alone" >&2 && exit 1 ;; esac
  # Some clients look for the host with its port, and some without.
  export NETRC=/dev/msb-build/tmp/netrc
  for host in "$MSB_LOGIN_HOST" "${MSB_LOGIN_HOST%:*}"; do
    printf 'machine %s login %s password %s\n' "$host" "$MSB_LOGIN_NAME" "$MSB_LOGIN_TOKEN"
  done >"$NETRC"
  unset MSB_LOGIN_TOKEN
fi
if [ -n "${NPM_CONFIG_USERCONFIG:-}" ]; then
  # Not every manager reads that variable, and some would take the build's own cache for their store.
  grep -v ^cache= "$NPM_CONFIG_USERCONFIG" >"$HOME/.npmrc"
  export NPM_CONFIG_USERCONFIG="$HOME/.npmrc"
fi
if ! command -v git >/dev/null && grep -Eq 'type: git\b|source = \{ git =|type = "git"|git\+(https?|ssh)://|#commit=' "./$MSB_LOCKFILE"; then
  /bin/sh /dev/msb-build/unpack/apt-unpack.sh git
fi
fetch || { echo "cannot fetch the set" >&2 && exit 1; }
steady

mkdir -p "/out$HOME"
kept >/tmp/kept
while read -r dir; do
  [ ! -d "$dir" ] || { mkdir -p "/out${dir%/*}" && cp -a "$dir" "/out$dir" && chown -R -h agent:agent "/out$dir"; }
done </tmp/kept
chown -R -h agent:agent "/out$HOME"
