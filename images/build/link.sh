#!/bin/sh
# Puts programs of the tool in /out$1 on PATH. Each further argument is NAME=PATH-IN-THE-TOOL.
set -eu

dir=$1
shift
mkdir -p /out/usr/local/bin
for pair in "$@"; do
  [ -f "/out$dir/${pair#*=}" ] || { echo "this version of the tool has no ${pair#*=}: choose another version" >&2 && exit 1; }
  chmod 0755 "/out$dir/${pair#*=}"
  ln -s "$dir/${pair#*=}" "/out/usr/local/bin/${pair%%=*}"
done

# The agent cannot write Python's caches here. Made in one process, they are the same each time.
if [ -x "/out$dir/bin/python3" ]; then
  PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0 "/out$dir/bin/python3" -m compileall -qq -f -s /out -p / "/out$dir/lib" || true
fi
