#!/bin/sh
# Asks each package manager of an image where it fetches from. A line is its name, and then text with URLs.

has() { command -v "$1" >/dev/null; }
as() { sed "s/^/$1 /"; }
or_default() { grep -E 'https?://' || echo "$1"; }
exec 2>/dev/null

# shellcheck disable=SC2016 # apt expands it
if has apt-get; then apt-get indextargets --no-release-info --format '$(REPO_URI)' | as apt; fi
for manager in npm pnpm yarn; do
  if has $manager; then { $manager config get registry && $manager config list | grep -E '^"?@[^ ]*:registry' | grep -v '@jsr:'; } | as $manager; fi
done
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
