#!/bin/sh
# Lists the versions of the package $2 in the channel at the URL $1.
set -eu

# shellcheck source=images/build/micromamba.sh
. /dev/msb-build/micromamba/micromamba.sh
micromamba search --json --channel "$1" "$2" >/tmp/found || { echo "cannot search $1: check that it can be reached" >&2 && exit 1; }
jq '{versions: [.result.pkgs[]?.version] | unique}' /tmp/found >/out/answer
