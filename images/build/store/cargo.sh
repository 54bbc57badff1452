#!/bin/sh
# Cargo's part of store.sh.

fetch() { cargo fetch --locked; }
# A file of the index is five bytes, the server's tag for it, and then each version with its description, all ended by zeros.
# With a tag that no server has, cargo fetches the whole file as soon as it needs another version.
steady() {
  [ -d "$CARGO_HOME/registry/index" ] || return 0
  find "$CARGO_HOME/registry/index" -path '*/.cache/*' -type f -exec perl -0777 -i -pe '
    BEGIN { open my $lock, "<", $ENV{MSB_LOCKFILE}; local ($/, $_); $_ = <$lock>; $locked{lc "$1 $2"} = 1 while /^name = "(.*)"\s+version = "(.*)"/mg }
    my ($head, $rest) = /^(\x03.{4})(?:etag|last-modified): [^\0]*\0(.*)/s or next;
    my ($name) = $ARGV =~ m{([^/]*)$};
    $_ = $head . "etag: \"prebaked\"\0";
    while ($rest =~ /([^\0]*)\0[^\0]*\0/g) {
      $_ .= $& if !$ENV{MSB_ALONE} || $locked{lc "$name $1"};
    }
    s/("yanked": ?)true/$1false/g if $ENV{MSB_ALONE}' {} +
}
check() { cargo fetch --locked --offline; }
# Cargo unpacks the archives as it needs them.
kept() { printf '%s\n' "$CARGO_HOME/registry/index" "$CARGO_HOME/registry/cache" "$CARGO_HOME/git/db"; }
