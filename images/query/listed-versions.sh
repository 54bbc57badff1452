#!/bin/sh
# Gives each match of the pattern $2 in the page at the URL $1.
set -eu

curl --fail --silent --show-error --location --globoff --compressed --retry 3 --connect-timeout 30 --output /tmp/list --url "$1" ||
  { echo "cannot download $1, which lists the versions: give an exact version, or set mirror, or source = \"conda-forge\"" >&2 && exit 1; }
grep --text --only-matching --extended-regexp --regexp "$2" /tmp/list | sort -u >/out/answer
