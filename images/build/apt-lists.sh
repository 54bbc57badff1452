#!/bin/sh
# Read by the scripts that run apt: brings the package lists up to date. Lists and archives live
# in a cache mount, away from /var/cache/apt, which the hooks of container images empty after every run.

cache=/dev/msb-build/apt
mkdir -p "$cache/lists/partial" "$cache/archives/partial"
export DEBIAN_FRONTEND=noninteractive
# A directory of sources that takes the place of the image's, once one of those has failed.
usable=

# cached PROGRAM ARG... runs apt-get or apt-cache. Without Pattern-Only, a missing name with a dot
# or a plus in it is tried as a regular expression. Lists in gzip unpack three times as fast as in xz.
cached() {
  program=$1
  shift
  [ -z "$usable" ] || set -- -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$usable" "$@"
  "$program" -q -o Dir::State::Lists="$cache/lists" -o Dir::Cache::Archives="$cache/archives" \
    -o Dir::Cache::pkgcache="$cache/pkgcache.bin" -o Dir::Cache::srcpkgcache="$cache/srcpkgcache.bin" \
    -o APT::Get::List-Cleanup=false -o Acquire::Languages=none -o Acquire::GzipIndexes=false -o Acquire::CompressionTypes::Order::=gz \
    -o Acquire::Retries=3 -o APT::Cmd::Pattern-Only=true \
    -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io "$@"
}

# chosen ARG... prints the packages that are asked for. ?A|B is the first of these that the distribution has, if any.
chosen() {
  choices=$(printf '%s\n' "$@" | sed -n 's/^?//p' | tr '|' ' ')
  # shellcheck disable=SC2086 # they are the recipe's own names
  [ -z "$choices" ] || known=$(cached apt-cache show --no-all-versions -- $choices 2>/dev/null | sed -n 's/^Package: //p')
  for wanted in "$@"; do
    case $wanted in
      \?*) echo "${wanted#?}" | tr '|' '\n' | grep -m 1 -xF -e "$known" || true ;;
      *) echo "$wanted" ;;
    esac
  done
}

# Without Error-Mode, an unreachable source is only a warning and yesterday's lists are used.
# Without Generate, apt's index of the lists is made anew even if none has changed.
update() { cached apt-get -o APT::Update::Error-Mode=any -o pkgCacheFile::Generate=false update; }

# Fills $cache/sources with the distribution's sources and the spec's, which must work, and with
# each other source of the base that does.
leave_out_failing_sources() {
  rm -rf "$cache/sources" "$cache/optional"
  mkdir "$cache/sources" "$cache/optional"
  parts=/etc/apt/sources.list.d
  set --
  for file in $parts/debian.sources $parts/ubuntu.sources /etc/apt/sources.list "$parts"/*.list "$parts"/*.sources; do
    [ ! -f "$file" ] || case " $* " in *" $file "*) ;; *) set -- "$@" "$file" ;; esac
  done
  awk -v cache="$cache" "$(cat /dev/msb-build/own/apt-own.awk)"'
    function finish(    dir, name) {
      if (entry == "") return
      dir = cache "/optional/" ++count
      name = "/" count (file ~ /\.list$/ ? ".list" : ".sources")
      if (is_distributions(file, entry) || file ~ /\/msb-[^\/]*\.sources$/) dir = cache "/sources"
      else { system("mkdir " dir); print uri_of(entry) " in " file > (dir ".name"); close(dir ".name") }
      printf "%s", entry > (dir name)
      close(dir name)
      entry = ""
    }
    { sub(/\r$/, "") }
    FNR == 1 || NF == 0 || file ~ /\.list$/ { finish(); file = FILENAME }
    NF > 0 && $1 !~ /^#/ { entry = entry $0 "\n" }
    END { finish() }' "$@" </dev/null
  [ -n "$(ls "$cache/optional")" ] || exit 100

  usable=$cache/sources
  update
  for name in "$cache"/optional/*.name; do
    usable=${name%.name}
    if said=$(update 2>&1); then
      mv "$usable"/* "$cache/sources/"
    else
      cause=$(echo "$said" | sed -n 's/^[EW]: //p' | head -n 1 | sed 's#//[^/ ]*@#//#g')
      echo "msb-warning: the base's apt source $(cat "$name") does not work, so no package is taken from it. Mend or remove it in the base. apt says: $cause"
    fi
  done
  usable=$cache/sources
}

# The image and its build stages start together, with a cache each. The first to come fetches the
# lists and indexes them, and the other takes a copy.
update_or_copy() (
  shared=/dev/msb-build/apt-shared
  if [ -z "$build" ] || [ ! -d $shared ]; then
    update
    exit
  fi
  exec 9>$shared/lock
  flock 9
  if [ "$(cat $shared/fetched 2>/dev/null)" = "$stamp" ]; then
    cp -a $shared/lists $shared/srcpkgcache.bin "$cache/"
  else
    rm -rf $shared/fetched $shared/lists
    update && cached apt-cache gencaches >/dev/null || exit
    # The copy keeps the lock, and holds up no install.
    { cp -a "$cache/lists" "$cache/srcpkgcache.bin" $shared/ && echo "$stamp" >$shared/fetched; } >/dev/null 2>&1 &
  fi
)

# The lists are fetched once in a build for the same sources. Those of an earlier build are never trusted.
build=$(cat /dev/msb-build/build-id 2>/dev/null || true)
stamp="$build $(cat /etc/apt/sources.list /etc/apt/sources.list.d/* 2>/dev/null | sha256sum)"
partial="$stamp, in part"
fetched=$(cat "$cache/fetched" 2>/dev/null || true)
if [ -n "$build" ] && [ "$fetched" = "$partial" ]; then
  usable=$cache/sources
elif [ -z "$build" ] || [ "$fetched" != "$stamp" ]; then
  rm -f "$cache/fetched"
  if ! update_or_copy; then
    leave_out_failing_sources
    stamp=$partial
  fi
  echo "$stamp" >"$cache/fetched"
fi
