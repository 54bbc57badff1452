#!/bin/sh
# Says what apt would install for the packages named as arguments, keeping the pinned versions if it
# can. apt checks the signatures of its lists. If it finds no way, its words are the only section.
set -eu

# shellcheck source=images/build/apt-lists.sh
. /dev/msb-build/lists/apt-lists.sh
set -f

pins=/dev/msb-build/pins
cat $pins/preferences /etc/apt/preferences >/tmp/preferences 2>/dev/null || true
# shellcheck disable=SC2046 # a package's name has no space
set -- install --simulate --yes --no-install-recommends --allow-downgrades -- $(chosen "$@")
[ ! -s $pins/Packages ] || set -- --with-source $pins/Packages "$@"
exec >/out/answer
plan=$(cached apt-get -o Dir::Etc::Preferences=/tmp/preferences "$@" 2>&1) || { echo "$plan" && exit; }

printf '%s\n#section\n' "$plan"
# shellcheck disable=SC2016 # apt expands them
apt-get indextargets --no-release-info --format '$(SOURCESENTRY) $(RELEASE) $(REPO_URI)' | sort -u
names=$(echo "$plan" | awk '$1 == "Inst" { print $2 }')
for question in madison show; do
  printf '\n#section\n'
  # shellcheck disable=SC2086 # a package's name has no space
  [ -z "$names" ] || cached apt-cache "$question" -- $names || true
done
