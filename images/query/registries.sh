#!/bin/sh
# Asks each package manager of an image where it fetches from. A line is its name, and then text with URLs.
# The lines go to the file $1, if that is given.

has() { command -v "$1" >/dev/null; }
as() { sed "s/^/$1 /"; }
or_default() { grep -E 'https?://' || echo "$1"; }
exec 2>/dev/null
[ $# -eq 0 ] || exec >"$1"

# reached URL is the proxy that apt has for an archive, or else the archive.
reached() {
  scheme=${1%%:*} host=${1#*://}
  host=${host%%/*} && host=${host##*@} && host=${host%:*}
  for key in "$scheme::Proxy::$host" "$scheme::Proxy" "http::Proxy::$host" http::Proxy; do
    proxy=$(apt-config dump --format '%f %v%n' "Acquire::$key" | KEY="Acquire::$key" awk 'tolower($1) == tolower(ENVIRON["KEY"]) { print $2 }')
    [ -z "$proxy" ] || break
  done
  echo "$proxy" | or_default "$1"
}

if has apt-get; then
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '^http' | while read -r archive; do reached "$archive"; done | as apt
fi
for manager in npm pnpm yarn; do
  if has $manager; then { $manager config get registry && $manager config list | grep -E '^"?@[^ ]*:registry' | grep -v '@jsr:'; } | as $manager; fi
done
case $(yarn --version) in [2-9].*) { yarn config get npmRegistryServer && yarn config get npmScopes --json; } | as yarn ;; esac
if has go; then
  go env GOPROXY | tr ',|' '  ' | as go
  go env GOSUMDB | awk '$1 != "off" { sub(/\+.*/, "", $1); print $2 ? $2 : "https://" $1 }' | as go
fi
if has pip3; then
  COLUMNS=999 pip3 download --help | grep -A 1 -e '--index-url' | grep -o '(default [^)]*' | as pip
  pip3 config list | grep -E 'extra-index-url|find-links' | as pip
fi
if has uv; then uv pip install --show-settings pip | grep -A 1 'given: Some' | or_default https://pypi.org | as uv; fi
if has cargo; then
  settings=$(RUSTC_BOOTSTRAP=1 cargo -Z unstable-options config get)
  echo "$settings" | grep -E '^(source|registries)\.' | as cargo
  echo "$settings" | grep -q '^source.crates-io.replace-with' || echo cargo https://index.crates.io
fi
for manager in micromamba mamba conda; do
  if has $manager; then $manager info --json | grep '/noarch' | as $manager; fi
done
