#!/bin/sh
# Installs the packages named as arguments.
set -eu

# shellcheck source=images/build/apt-lists.sh
. /dev/msb-build/lists/apt-lists.sh

# An argument ?A|B asks for the first of these that the distribution has, if any.
choices=$(printf '%s\n' "$@" | sed -n 's/^?//p' | tr '|' ' ')
# shellcheck disable=SC2086 # they are the recipe's own names
[ -z "$choices" ] || known=$(cached apt-cache show --no-all-versions -- $choices 2>/dev/null | sed -n 's/^Package: //p')
for wanted in "$@"; do
  shift
  case $wanted in
    \?*)
      for choice in $(echo "${wanted#?}" | tr '|' ' '); do
        if echo "$known" | grep -qxF -- "$choice"; then
          set -- "$@" "$choice"
          break
        fi
      done
      ;;
    *) set -- "$@" "$wanted" ;;
  esac
done
cached apt-get install --yes --no-install-recommends --allow-downgrades -- "$@"

rm -rf /var/log/apt/* /var/log/dpkg.log /var/log/alternatives.log /var/cache/ldconfig/aux-cache \
  /var/cache/debconf/*-old /var/lib/dpkg/*-old
