#!/bin/sh
# pack DIR ID...: prints a pack of these commits, without those on its input, which the host has.
enter "$1"
shift
{ printf '%s\n' "$@" && commits | sed 's/^/^/'; } | git pack-objects --quiet --revs --delta-base-offset --stdout
