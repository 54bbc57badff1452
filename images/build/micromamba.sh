#!/bin/sh
# Defines the command micromamba, which reads no settings and has no channel of its own.

installer=/dev/msb-build/in/micromamba.tar.bz2
# bzip2 is slow, so the program is kept for the next tool.
program=/dev/msb-build/conda/micromamba-$(sha256sum <$installer | cut -c1-64)
if [ ! -x "$program" ]; then
  /usr/lib/apt/apt-helper cat-file $installer | tar -x -O --ignore-zeros bin/micromamba >"$program.new"
  chmod 0755 "$program.new"
  mv "$program.new" "$program"
fi
micromamba() {
  "$program" "$@" --no-rc --root-prefix /dev/msb-build/conda --ssl-verify "$SSL_CERT_FILE" --override-channels
}
