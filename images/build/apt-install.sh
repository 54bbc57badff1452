#!/bin/sh
# Installs the packages named as arguments. Lists and archives live in a cache mount, away from
# /var/cache/apt, which the hooks of container images empty after every run.
set -eu

cache=/dev/msb-build/apt
mkdir -p "$cache/lists/partial" "$cache/archives/partial"
export DEBIAN_FRONTEND=noninteractive
cached_apt() {
  apt-get -q -o Dir::State::Lists="$cache/lists" -o Dir::Cache::Archives="$cache/archives" \
    -o Dir::Cache::pkgcache="$cache/pkgcache.bin" -o Dir::Cache::srcpkgcache="$cache/srcpkgcache.bin" \
    -o APT::Get::List-Cleanup=false -o Acquire::Languages=none -o Acquire::Retries=3 \
    -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io "$@"
}

# Without Error-Mode, an unreachable source is only a warning and yesterday's lists are used.
cached_apt -o APT::Update::Error-Mode=any update
# An argument ?A|B asks for the first of these that the distribution has, if any.
for wanted in "$@"; do
  shift
  case $wanted in
    \?*)
      for choice in $(echo "${wanted#?}" | tr '|' ' '); do
        if cached_apt -o APT::Cmd::Pattern-Only=true install --simulate --no-install-recommends "$choice" >/dev/null 2>&1; then
          set -- "$@" "$choice"
          break
        fi
      done
      ;;
    *) set -- "$@" "$wanted" ;;
  esac
done
# Without Pattern-Only, a missing name with a dot or a plus in it is tried as a regular expression.
cached_apt -o APT::Cmd::Pattern-Only=true install --yes --no-install-recommends --allow-downgrades -- "$@"

rm -rf /var/log/apt/* /var/log/dpkg.log /var/log/alternatives.log /var/cache/ldconfig/aux-cache \
  /var/cache/debconf/*-old /var/lib/dpkg/*-old
