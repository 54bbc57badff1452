#!/bin/sh
# trust-stores DATABASE: installs NSS's database, and Java's store from standard input. Both are in base64.
set -eu
exec 2>&1
umask 022
PATH=/usr/bin:/bin:$PATH
cd /etc/msb-tls
mkdir -p nssdb
base64 -d >java.jks
printf '%s' "$1" | base64 -d >nssdb/cert9.db
cat bundle.crt >installed
