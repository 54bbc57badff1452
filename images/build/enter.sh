#!/bin/sh
# Runs a build command with the host's extra CA certificates trusted, and for a command of ours the public
# ones too. They are joined on a tmpfs, so they reach no layer.
set -eu

if [ -s /dev/msb-build/extra-ca.pem ] || [ -s /dev/msb-build/public-ca.pem ]; then
  bundle=/dev/msb-build/tmp/ca.pem
  # Where the base has a list, it alone says which public authorities to trust.
  if [ -s /etc/ssl/certs/ca-certificates.crt ]; then
    cat /dev/msb-build/extra-ca.pem /etc/ssl/certs/ca-certificates.crt
  else
    cat /dev/msb-build/extra-ca.pem /dev/msb-build/public-ca.pem
    find /usr/local/share/ca-certificates -name '*.crt' -exec awk 1 {} +
  fi >"$bundle" 2>/dev/null || true
  # The image's variables may name the system's list, which a root that never reaches the image is given here.
  if [ -n "${MSB_BUILD_RESULT:-}" ] && [ ! -s /etc/ssl/certs/ca-certificates.crt ]; then install -D -m 0644 "$bundle" /etc/ssl/certs/ca-certificates.crt; fi
  echo "Acquire::https::CAInfo \"$bundle\";" >/dev/msb-build/tmp/apt.conf
  : "${APT_CONFIG:=/dev/msb-build/tmp/apt.conf}" "${SSL_CERT_FILE:=$bundle}" "${NODE_EXTRA_CA_CERTS:=$bundle}" \
    "${CURL_CA_BUNDLE:=$bundle}" "${REQUESTS_CA_BUNDLE:=$bundle}" "${GIT_SSL_CAINFO:=$bundle}" \
    "${PIP_CERT:=$bundle}" "${CARGO_HTTP_CAINFO:=$bundle}"
  export APT_CONFIG SSL_CERT_FILE NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO
elif [ -r /etc/ssl/certs/ca-certificates.crt ]; then
  # Most builds of node have a list of their own, which lacks a CA that the base has added.
  export NODE_EXTRA_CA_CERTS="${NODE_EXTRA_CA_CERTS:-/etc/ssl/certs/ca-certificates.crt}"
fi
exec "$@"
