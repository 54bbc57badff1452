#!/bin/sh
# Defines the command micromamba, which reads no settings and has no channel of its own.

# bzip2 is slow, so the program is kept for the next tool.
program=/dev/msb-build/conda/micromamba-$(sha256sum </dev/msb-build/in/micromamba | cut -c1-64)
if [ ! -x "$program" ]; then
  tar -x -O -f /dev/msb-build/in/micromamba bin/micromamba >"$program.new"
  chmod 0755 "$program.new"
  mv "$program.new" "$program"
fi
micromamba() {
  "$program" "$@" --no-rc --root-prefix /dev/msb-build/conda --ssl-verify "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" --override-channels
}
