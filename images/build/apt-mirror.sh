#!/bin/sh
# Points the distribution's own sources at the mirror $1. Debian keeps security updates in an
# archive of their own, which mirrors serve beside the main one.
set -eu

changed=false
for file in /etc/apt/sources.list /etc/apt/sources.list.d/ubuntu.sources /etc/apt/sources.list.d/debian.sources; do
  grep -Eqs '^(deb|URIs:)' "$file" || continue
  MIRROR=$1 awk '/^(deb|URIs:)/ {
    for (i = 2; i <= NF; i++) if ($i ~ /:\/\//) $i = ENVIRON["MIRROR"] ($i ~ /-security\/?$/ ? "-security" : "")
  } { print }' "$file" >"$file.new"
  mv "$file.new" "$file"
  changed=true
done
$changed || { echo "the base has no sources.list, ubuntu.sources or debian.sources for apt.mirror to replace" >&2 && exit 1; }
