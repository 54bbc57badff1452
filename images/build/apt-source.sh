#!/bin/sh
# Adds the repository named $1, whose deb822 entry is $2, trusted under its own key alone.
set -eu

# The download or the file from the context, whatever its name.
for key in /dev/msb-build/key/* /dev/msb-build/key/.[!.]*; do [ -f "$key" ] && break; done
mkdir -p /etc/apt/keyrings
# apt tells the two forms of a key apart by the file's name.
if grep -q -e '-----BEGIN PGP PUBLIC KEY BLOCK-----' "$key"; then
  keyring=/etc/apt/keyrings/$1.asc
  sed -e 's/\r$//' -e '1s/^\xef\xbb\xbf//' "$key" >"$keyring"
else
  keyring=/etc/apt/keyrings/$1.gpg
  cat "$key" >"$keyring"
fi
printf '%sSigned-By: %s\n' "$2" "$keyring" >"/etc/apt/sources.list.d/msb-$1.sources"
