#!/bin/sh
# Points the distribution's own sources at the mirror $1. Debian keeps security updates in an
# archive of their own, which mirrors serve beside the main one.
set -eu

files=$(grep -Els '^(deb|URIs:)' /etc/apt/sources.list.d/debian.sources /etc/apt/sources.list.d/ubuntu.sources /etc/apt/sources.list) || true
[ -n "$files" ] || { echo "the base has no sources.list, ubuntu.sources or debian.sources for apt.mirror to replace" >&2 && exit 1; }
# shellcheck disable=SC2086 # they are the names above
MIRROR=$1 awk "$(cat /dev/msb-build/own/apt-own.awk)"'
  /^(deb|URIs:)/ && is_distributions(FILENAME, $0) {
    for (i = 2; i <= NF; i++) if ($i ~ /:\/\//) $i = ENVIRON["MIRROR"] ($i ~ /-security\/?$/ ? "-security" : "")
  }
  { print > (FILENAME ".new") }' $files
for file in $files; do mv "$file.new" "$file"; done
