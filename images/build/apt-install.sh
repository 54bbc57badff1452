#!/bin/sh
# Installs the packages named as arguments.
set -eu

# shellcheck source=images/build/apt-lists.sh
. /dev/msb-build/lists/apt-lists.sh

# An argument ?A|B asks for the first of these that the distribution has, if any.
for wanted in "$@"; do
  shift
  case $wanted in
    \?*)
      for choice in $(echo "${wanted#?}" | tr '|' ' '); do
        if cached apt-cache show --no-all-versions -- "$choice" 2>/dev/null | grep -q '^Package:'; then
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
