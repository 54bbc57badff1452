#!/bin/sh
# Installs the package $2 from the channel at the URL $1 into /out$3. micromamba checks each
# download against the channel's index. The arguments from $3 on are those of link.sh.
set -eu

bsdtar -x -f /dev/msb-build/in/micromamba -C /tmp bin/micromamba
/tmp/bin/micromamba create --yes --quiet --no-rc --always-copy --root-prefix /dev/msb-build/conda \
  --ssl-verify "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" --override-channels --channel "$1" \
  --prefix "/out$3" --relocate-prefix "$3" "$2" ||
  { echo "cannot install $2: check that the channel has this version, and that it can be reached" >&2 && exit 1; }
rm -rf "/out$3/conda-meta" "/out$3/share/man" "/out$3/share/doc"

shift 2
exec /bin/sh /dev/msb-build/link/link.sh "$@"
