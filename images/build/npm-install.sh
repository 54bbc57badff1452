#!/bin/sh
# Installs a package.json, with its lockfile if there is one, in /out$1. Install scripts run if
# $2 is true. The result belongs to the user $3, and $4, if given, is a second name for it.
set -eu

mkdir -p "/out$1"
cd "/out$1"
cat "$(find /dev/msb-build/manifest -type f)" >package.json
if [ -d /dev/msb-build/lockfile ]; then
  cat "$(find /dev/msb-build/lockfile -type f)" >package-lock.json
  npm ci --ignore-scripts --loglevel=error
else
  npm install --ignore-scripts --loglevel=error
fi
if [ "$2" = true ]; then
  # The packages' scripts must not see the registries' tokens.
  for token in $(env | sed -n 's/^\(MSB_NPM_TOKEN_[0-9]*\)=.*/\1/p'); do export "$token="; done
  npm rebuild
fi
mkdir -p node_modules
chmod -R go-w,a+rX .

if [ "$3" = root ]; then
  { echo "$2" && cat package.json package-lock.json; } | sha256sum | cut -c1-16 >id
  chown -R root:root .
else
  ln -s "${1##*/}" "/out$4"
  chown -R -h "$3:$3" "/out/home/$3"
fi
