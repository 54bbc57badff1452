#!/bin/sh
# Cargo's part of store.sh.

fetch() { cargo fetch --locked; }
check() { cargo fetch --locked --offline; }
# Cargo unpacks the archives as it needs them.
kept() { printf '%s\n' "$CARGO_HOME/registry/index" "$CARGO_HOME/registry/cache" "$CARGO_HOME/git/db"; }
