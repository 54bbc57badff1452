#!/bin/sh
# Puts the locked debs into the new directory $1, with no package list. Each comes from the image's
# own source for its archive, or else from a snapshot of the distribution's.
set -eu

store=/dev/msb-build/apt/locked
list=/dev/msb-build/lock/debs
rm -rf "$1"
mkdir -p "$store" "$1/partial"

# fetch downloads each line URL SHA256 of its input. A file that is not there is no error yet.
fetch() {
  while read -r url sum; do printf '%s\0%s\0%s\0' "$url" "$store/$sum.new" "SHA256:$sum"; done |
    xargs -0 -r -n 300 -x /usr/lib/apt/apt-helper -q -o APT::Sandbox::User=root -o Acquire::Retries=3 download-file >>"$store/log" 2>&1 || true
  while read -r _ _ path sum _; do
    if [ -e "$store/$sum.new.FAILED" ]; then
      rm -f "$store"/*.new*
      echo "${path##*/} does not have the checksum that the lock holds. Check the mirror. If you trust the new file, run: msbtf lock --update" >&2
      exit 1
    elif [ -e "$store/$sum.new" ] && echo "$sum  $store/$sum.new" | sha256sum --check --status; then
      mv "$store/$sum.new" "$store/$sum.deb"
    fi
  done <$list
  rm -f "$store"/*.new*
}

missing() {
  while read -r file suite path sum seen; do [ -e "$store/$sum.deb" ] || echo "$file $suite $path $sum $seen"; done <$list
}

rm -f "$store"/*.new* "$store/log"
# shellcheck disable=SC2016 # apt expands them
apt-get indextargets --no-release-info --format '$(SOURCESENTRY) $(RELEASE) $(REPO_URI)' | sed -E 's#^[^ ]*/([^/ ]*):[0-9]+ #\1 #' | sort -u >"$store/sources"
while read -r file suite url; do
  missing | FILE=$file SUITE=$suite URL=${url%/} awk '$1 == ENVIRON["FILE"] && $2 == ENVIRON["SUITE"] { print ENVIRON["URL"] "/" $3, $4 }' | fetch
done <"$store/sources"

distribution=$(sed -n 's/^ID="\{0,1\}\([a-z]*\).*/\1/p' /etc/os-release)
snapshot=${MSB_SNAPSHOT:-}
[ -n "$snapshot" ] || [ "$distribution" != ubuntu ] || snapshot=https://snapshot.ubuntu.com/ubuntu
if [ -n "$snapshot" ]; then
  missing | URL=$snapshot ID=$distribution awk '$1 !~ /^msb-/ {
    print ENVIRON["URL"] (ENVIRON["ID"] == "debian" && $2 ~ /-security$/ ? "-security" : "") "/" $5 "/" $3, $4 }' | fetch
fi

if [ -n "$(missing)" ]; then
  grep -s '^E: Failed' "$store/log" | sed 's#//[^/ ]*@#//#g' | tail -n 4 >&2
  echo "$(missing | awk 'NR <= 3 { sub(/.*\//, "", $3); printf "%s ", $3 }')cannot be fetched. If the archive has dropped that version, set apt.snapshot, or run: msbtf lock --update" >&2
  exit 1
fi
while read -r _ _ _ sum _; do cp "$store/$sum.deb" "$1/"; done <$list
