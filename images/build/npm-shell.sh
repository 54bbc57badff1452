#!/bin/sh
# Stands in for sh while npm fetches. Most versions of npm run the prepare script of a dependency
# from git or from a directory even when told to ignore scripts, and with the registries' tokens.

if [ -n "${npm_lifecycle_event:-}" ] && [ "$MSB_SCRIPTS" != true ]; then
  echo "${npm_package_name:-a dependency}" >>/tmp/skipped-scripts
  exit 0
fi
for token in $(env | sed -n 's/^\(MSB_NPM_TOKEN_[0-9]*\)=.*/\1/p'); do export "$token="; done
exec /bin/sh "$@"
