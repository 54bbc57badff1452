#!/bin/sh
# Lists the versions and the tags of the npm package $1.
set -eu

package=$1
# shellcheck source=images/build/npm-registry.sh
. /dev/msb-build/registry/npm-registry.sh
ask "$package" '{versions: (.versions | keys), "dist-tags": ."dist-tags"}' >/out/answer
