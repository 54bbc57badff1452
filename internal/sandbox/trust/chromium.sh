#!/bin/sh
# trust-chromium: adds our database to the modules that Chromium loads for this user, whose own
# certificates stay as they are. It runs as the user, so a link in the home gains no rights.
set -eu
exec 2>&1
[ -e /.msb/tls/ca.pem ] && [ -w "${HOME:-}" ] || exit 0
old=$HOME/.pki/nssdb new=$HOME/.local/share/pki/nssdb
# Every Chromium prefers the old place, where that exists.
[ -d "$new" ] || (umask 077 && mkdir -p "$old")
for dir in "$old" "$new"; do
  [ ! -d "$dir" ] || grep -qs /etc/msb-tls/nssdb "$dir/pkcs11.txt" || printf '%s\n' '' library=libsoftokn3.so name=microsandbox \
    "parameters=configdir='sql:/etc/msb-tls/nssdb' flags=readOnly,noKeyDB,noModDB tokenDescription='microsandbox'" '' >>"$dir/pkcs11.txt"
done
