#!/bin/sh
# trust RUNC CHROMIUM: brings the guest's authorities in line with those that msb gave this boot. The
# arguments are the text of those scripts. If the stores for Java and Chromium are out of date, it
# prints msb's certificate and then the system's.
set -eu
umask 022
trap '[ $? = 0 ] || echo "a step failed:"' EXIT
given=/.msb/tls ours=/etc/msb-tls
anchors='/usr/local/share/ca-certificates /etc/pki/ca-trust/source/anchors'
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
  [ ! -e "$bundle" ] || break
done
# The image's PATH has directories that its user can write.
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

# rewrite_bundle [FILE...] drops each repeated certificate, and those that are in a FILE.
rewrite_bundle() {
  real=$(readlink -f "$bundle")
  awk -v bundle="$real" '
    /BEGIN CERTIFICATE/ { block = "" }
    { block = block $0 "\n" }
    /END CERTIFICATE/ && !seen[block]++ && FILENAME == bundle { printf "%s", block }' "$@" "$real" >"$real.new"
  mv -f "$real.new" "$real"
}

# msb appends to the bundle at each boot, and removes nothing. The disk outlasts both the boot and the policy.
runc=$1 chromium=$2
set --
for name in ca host-cas; do
  copy=/usr/local/share/ca-certificates/microsandbox-$name.crt last=$ours/$name.pem
  if [ -e "$given/$name.pem" ]; then
    [ ! -e "$last" ] || cmp -s "$last" "$given/$name.pem" || set -- "$@" "$last"
  elif [ -e "$copy" ] || [ -e "$last" ]; then
    # The copy in $ours marks the removal as unfinished.
    mkdir -p "$ours"
    [ ! -e "$copy" ] || cat "$copy" >>"$last"
    for dir in $anchors; do rm -f "$dir/microsandbox-$name.crt" "$dir/microsandbox-$name.pem"; done
    set -- "$@" "$last"
  fi
done
if [ $# -gt 0 ]; then
  # The host's authorities include public ones, which only the distribution's program can tell apart.
  case $* in *host-cas*) mixed=true ;; *) mixed=false ;; esac
  if $mixed && command -v update-ca-certificates; then
    update-ca-certificates --fresh
  elif command -v update-ca-trust; then
    update-ca-trust
  elif [ -e "$bundle" ]; then
    rewrite_bundle "$@"
    for name in ca host-cas; do [ ! -e "$given/$name.pem" ] || cat "$given/$name.pem" >>"$bundle"; done
  fi >&2
  rm -f "$@"
fi
for name in ca host-cas; do
  [ ! -e "$given/$name.pem" ] || { mkdir -p "$ours" && cat "$given/$name.pem" >"$ours/$name.pem"; }
done
[ ! -d "$ours" ] || [ ! -e "$bundle" ] || rewrite_bundle

if [ ! -e "$given/ca.pem" ]; then
  [ "$(readlink /usr/local/bin/runc)" != "$ours/runc" ] || rm /usr/local/bin/runc
  rm -rf "$ours/java.jks" "$ours/nssdb" "$ours/installed" "$ours/bundle.crt"
  exit 0
fi

# Docker finds runc on PATH, for its containers and for the steps of its builds.
printf '%s' "$runc" >"$ours/runc"
chmod 755 "$ours/runc"
# A container may be given the guest's own /dev, read-only, so the place of its mount must exist.
mkdir -p /usr/local/bin /dev/msb-tls
[ -e /usr/local/bin/runc ] || ln -sf "$ours/runc" /usr/local/bin/runc
cat "$bundle" >"$ours/bundle.crt"
echo 'Acquire::https::CaInfo "/dev/msb-tls/bundle.crt";' >"$ours/apt.conf"
echo 'ca_certificate = /dev/msb-tls/bundle.crt' >"$ours/wgetrc"

sh -c "$chromium" >&2

cmp -s "$ours/bundle.crt" "$ours/installed" || cat "$given/ca.pem" "$ours/bundle.crt"
