#!/bin/sh
# pnpm's part of store.sh.

install() { pnpm fetch --ignore-scripts --ignore-pnpmfile --store-dir "$MSB_STORE" --reporter append-only "$@"; }
fetch() {
  install || return
  # These lead to the directory that we fetched in.
  rm -rf "$MSB_STORE"/*/projects
}
# pnpm notes when it checked each file, and checks again one that is later than that.
steady() {
  mkdir -p "$MSB_STORE"
  find "$MSB_STORE" -name '*.json' \( -path '*/v*/index/*' -o -name '*-index.json' \) -exec sed -i -E "s/(\"checkedAt\":)[0-9.]+/\1${SOURCE_DATE_EPOCH}000/g" {} +
  for index in "$MSB_STORE"/*/index.db; do
    [ -f "$index" ] || continue
    # A row is in MessagePack, where that time is the only float.
    sqlite3 "$index" .dump | grep -v 'sqlite_stat\|^ANALYZE' | perl -pe 's{,X\x27(\w*)\x27}{
      ",X\x27" . unpack("H*", pack("H*", $1) =~ s/\xcb\x42[\x70-\x8f].{6}/"\xcb" . pack("d>", $ENV{SOURCE_DATE_EPOCH} * 1000)/gesr) . "\x27"}gei' >/tmp/rows
    rm "$index"*
    sqlite3 -bail "$index" </tmp/rows
  done
  # From version 11 pnpm checks a lockfile against the registry's lists of versions. Its note of that is enough.
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/pnpm
  rm -rf "$cache"/v*/metadata* "$cache"/metadata*
  [ ! -f "$cache/lockfile-verified.jsonl" ] || sed -i -E -e 's/"(mtimeNs|ctimeNs|inode)":"[0-9]+"/"\1":"0"/g' \
    -e "s/(\"verifiedAt\":\")[^\"]*/\1$(date -u -d "@$SOURCE_DATE_EPOCH" +%FT%T.000Z)/" "$cache/lockfile-verified.jsonl"
}
# What pnpm has checked of a lockfile holds for one registry, and the project may have another than the build.
check() { pnpm_config_trust_lockfile=true install --offline; }
kept() { printf '%s\n' "$MSB_STORE" "${XDG_CACHE_HOME:-$HOME/.cache}/pnpm"; }
