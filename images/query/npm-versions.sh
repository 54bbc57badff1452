#!/bin/sh
# Lists the versions and the tags of the npm package $1.
set -eu

npm view --json --prefer-online --loglevel=error -- "$1" versions dist-tags >/tmp/found ||
  { echo "cannot list the versions of $1: check that the registry can be reached" >&2 && exit 1; }
# Some versions of npm print a list of one, and some print a list of one as its only item.
node -p 'const [found] = [JSON.parse(fs.readFileSync("/tmp/found"))].flat(); JSON.stringify({...found, versions: [found.versions].flat()})' >/out/answer
