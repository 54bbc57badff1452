#!/bin/sh
# Defines download and unpack. Both use apt's helper, which every base has, so nothing is installed for them.

# download URL FILE reads none of the base's settings for apt, whose proxy may serve debs alone.
download() {
  printf '%s\n' 'Dir::Etc::Main "/dev/null";' 'Dir::Etc::Parts "/dev/null";' "Acquire::https::CAInfo \"$SSL_CERT_FILE\";" >/tmp/download.conf
  # apt would take http_proxy for https too.
  APT_CONFIG=/tmp/download.conf https_proxy=${https_proxy:-${all_proxy:-}} /usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root \
    -o Acquire::Retries=3 -o Acquire::http::Timeout=30 download-file "$1" "$2" >/tmp/download.log 2>&1 && return
  sed -n 's#//[^/ ]*@#//#g; s/^E: Failed to fetch //p' /tmp/download.log >&2
  return 1
}

# unpack FILE DIRECTORY [OPTION]... gives the options to tar.
unpack() {
  # The helper goes by the end of a name, and takes what is not compressed for gzip too.
  archive=$1.gz into=$2
  [ "$(head -c 5 "$1" | tail -c 4 | tr -d '\0')" != 7zXZ ] || archive=$1.xz
  mv "$1" "$archive"
  shift 2
  mkdir -p "$into"
  { /usr/lib/apt/apt-helper cat-file "$archive" || : >/tmp/damaged; } | tar -x --ignore-zeros -C "$into" --no-same-owner --no-same-permissions "$@"
  [ ! -e /tmp/damaged ] || { echo "the archive is damaged: check the mirror" >&2 && exit 1; }
}
