#!/bin/sh
# Installs a package.json, with its lockfile if there is one, in /out$1. Install scripts run if
# $2 is true. The result belongs to the user $3, and $4, if given, is a second name for it.
#
# The other files of the project are mounted as they lie in the context, where it is in $MSB_PROJECT.
# If there are any, the set keeps them in context/. Its file root then names the project's directory,
# and members each directory in that with a node_modules of its own.
set -eu

# An error shows only the last lines of a step. npm starts with the cause, and may end with its usage.
npm_explained() {
  npm "$@" --loglevel=error >/tmp/npm.log 2>&1 && cat /tmp/npm.log && return
  cat /tmp/npm.log
  sed -E -e 's/^npm (ERR!|error) ?//' -e '/^(Clean install a project|Install a package|Usage:)/,$d' /tmp/npm.log |
    grep -Ev '^ *$|^Log files were not written|^A complete log|^You can rerun' | cut -c1-300 >/tmp/cause || true
  echo "npm $1 failed:"
  awk '{ line[NR] = $0 } END { for (i = 1; i <= NR; i++) if (i <= 10 || i > NR - 6) print line[i]; else if (i == 11) print "..." }' /tmp/cause
  if grep -Eq 'ERESOLVE|from lock file' /tmp/cause; then
    echo "If the lockfile was made with a flag such as --legacy-peer-deps, put it in an .npmrc beside package.json that the ignore file lets through."
  fi
  exit 1
}

set=/out$1 project=/dev/msb-build/project
root=$set
mkdir -p "$set"
if [ -d $project ] && [ -n "$(find $project -type f ! -name .npmrc -print -quit)" ]; then
  cp -R $project "$set/context"
  root=$set/context/$MSB_PROJECT
  mkdir -p "$root"
elif [ -d $project ]; then
  find $project -name .npmrc -exec cp {} "$set" \;
fi
cd "$root"
rm -f package.json package-lock.json npm-shrinkwrap.json
cat "$(find /dev/msb-build/manifest -type f)" >package.json
command=install
if [ -d /dev/msb-build/lockfile ]; then
  cat "$(find /dev/msb-build/lockfile -type f)" >package-lock.json
  command=ci
fi

ignore=--ignore-scripts
if grep -rEq --include='package*.json' '": *"[^"]*#[0-9a-f]{40}"' "$set"; then
  command -v git >/dev/null || /bin/sh /dev/msb-build/unpack/apt-unpack.sh git
  # A dependency from git is built as it is fetched, or never.
  [ "$2" != true ] || ignore=
fi
mkdir /tmp/shell
ln -s /dev/msb-build/shell/npm-shell.sh /tmp/shell/sh
export PATH="/tmp/shell:$PATH" MSB_SCRIPTS="$2" npm_config_script_shell=/tmp/shell/sh
if [ -n "${MSB_RESOLVE:-}" ]; then
  MSB_SCRIPTS=false npm_explained install --package-lock-only --ignore-scripts
  cp package-lock.json /out/answer
  exit
fi
# The project's own scripts need its sources, which are not here. They run with its install in the sandbox.
cp package.json /tmp/package.json
node -e 'const own = require("./package.json"); delete own.scripts; fs.writeFileSync("package.json", JSON.stringify(own))'
npm_explained $command $ignore
# The packages' scripts must not see the registries' tokens.
for token in $(env | sed -n 's/^\(MSB_NPM_TOKEN_[0-9]*\)=.*/\1/p'); do export "$token="; done
if [ "$2" = true ] && [ -n "$ignore" ]; then npm_explained rebuild; fi
cat /tmp/package.json >package.json
[ ! -d /dev/msb-build/check ] || node /dev/msb-build/check/npm-check.js "$2"
if [ -f /tmp/skipped-scripts ]; then
  echo "msb-warning: the prepare script of $(sort -u /tmp/skipped-scripts | paste -sd ' ') did not run for the set ${1##*/}. If the package needs it, set scripts = true"
fi
mkdir -p node_modules
chmod -R go-w,a+rX "$set"

if [ "$3" = root ]; then
  {
    echo "$2"
    cat package.json package-lock.json
    [ ! -d $project ] || (cd $project && find . -type f -print0 | LC_ALL=C sort -z | xargs -0r sha256sum)
  } | sha256sum | cut -c1-16 >"$set/id"
  rm -f .npmrc
  if [ "$root" != "$set" ]; then
    find . -name node_modules -prune -type d ! -path ./node_modules -printf '%h\n' | LC_ALL=C sort >"$set/members"
    echo "context/$MSB_PROJECT" >"$set/root"
    ln -s "context/$MSB_PROJECT/node_modules" "$set/node_modules"
  fi
  chown -R -h root:root "$set"
else
  ln -s "${1##*/}" "/out$4"
  chown -R -h "$3:$3" "/out/home/$3"
fi
