#!/bin/sh
# Read by the scripts that run apt: brings the package lists up to date. Lists and archives live
# in a cache mount, away from /var/cache/apt, which the hooks of container images empty after every run.

cache=/dev/msb-build/apt
mkdir -p "$cache/lists/partial" "$cache/archives/partial"
export DEBIAN_FRONTEND=noninteractive

# cached PROGRAM ARG... runs apt-get or apt-cache. Without Pattern-Only, a missing name with a dot
# or a plus in it is tried as a regular expression.
cached() {
  program=$1
  shift
  "$program" -q -o Dir::State::Lists="$cache/lists" -o Dir::Cache::Archives="$cache/archives" \
    -o Dir::Cache::pkgcache="$cache/pkgcache.bin" -o Dir::Cache::srcpkgcache="$cache/srcpkgcache.bin" \
    -o APT::Get::List-Cleanup=false -o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Cmd::Pattern-Only=true \
    -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io "$@"
}

# The lists are fetched once in a build for the same sources. Those of an earlier build are never trusted.
build=$(cat /dev/msb-build/build-id 2>/dev/null || true)
stamp="$build $(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | sha256sum)"
if [ -z "$build" ] || [ "$stamp" != "$(cat "$cache/fetched" 2>/dev/null)" ]; then
  rm -f "$cache/fetched"
  # Without Error-Mode, an unreachable source is only a warning and yesterday's lists are used.
  # Without Generate, apt's index of the lists is made anew even if none has changed.
  cached apt-get -o APT::Update::Error-Mode=any -o pkgCacheFile::Generate=false update
  echo "$stamp" >"$cache/fetched"
fi
