#!/bin/sh
# Stands before runc on PATH, so that Docker's containers and build steps trust the authority with which
# msb intercepts TLS. The certificates are mounted in /dev and named in variables below Docker, so neither
# a layer nor an image's settings get any of them.

at=/dev/msb-tls
java=-Djavax.net.ssl.trustStore=$at/java.jks
# A container's own variables come after these, and win.
added="\"JAVA_TOOL_OPTIONS=$java\",\"APT_CONFIG=$at/apt.conf\",\"SYSTEM_WGETRC=$at/wgetrc\","
for name in SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO CARGO_HTTP_CAINFO DENO_CERT HEX_CACERTS_PATH; do
  added="$added\"$name=$at/bundle.crt\","
done

# edit FILE [EXPRESSION] changes Docker's JSON, which is one line with no spaces between its parts.
edit() {
  ! grep -q "APT_CONFIG=$at/" "$1" || return 0
  # Some images name their own copy of the public authorities.
  stock='/etc/ssl/certs/ca-certificates.crt|/etc/ssl/cert.pem|/etc/pki/tls/certs/ca-bundle.crt|/cacert.pem'
  sed -E -i -e "s#([[,]\"(SSL_CERT_FILE|CURL_CA_BUNDLE|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS)=)($stock)\"#\\1$at/bundle.crt\"#g" \
    -e "s#([[,]\"JAVA_TOOL_OPTIONS=)#\\1$java #g" -e "s#\"env\":\\[\"#\"env\":[$added\"#" -e "${2:-}" "$1"
}

mount_of() { printf ',{"destination":"%s","type":"bind","source":"%s","options":["rbind","ro"]}' "$2" "$1"; }

edit_container() {
  mounts=$(mount_of /etc/msb-tls "$at")
  # Fedora's dnf reads no variable. On Debian a mount over the bundle would break update-ca-certificates.
  root=$(sed -nE 's#.*"root":\{"path":"([^"]*)".*#\1#p' "$1") fedora=/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
  [ ! -f "$root$fedora" ] || mounts=$mounts$(mount_of /etc/msb-tls/bundle.crt "$fedora")
  edit "$1" "s#\\}\\],\"(hooks|annotations|linux)\":\\{#}$mounts],\"\\1\":{#"
}

previous='' command=''
for argument; do
  case $command:$previous in
    create:--bundle | run:--bundle) edit_container "$argument/config.json" ;;
    exec:--process) edit "$argument" ;;
  esac
  case $command:$argument in :create | :run | :exec) command=$argument ;; esac
  previous=$argument
done

IFS=:
for dir in $PATH /usr/sbin /usr/bin; do
  if [ -x "$dir/runc" ] && [ "$(readlink -f "$dir/runc")" != "$(readlink -f "$0")" ]; then exec "$dir/runc" "$@"; fi
done
echo "runc is not installed" >&2
exit 127
