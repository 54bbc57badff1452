#!/bin/sh
# Writes, in /out, an index for pnpm's store at $1 that has the rows of every set's.
set -eu

cd /tmp
for index in /dev/msb-build/sets/*"$1"/*/index.db; do
  [ -f "$index" ] || continue
  joined=/out/${index#/dev/msb-build/sets/*/}
  # SQLite writes beside a database that it only reads.
  rm -f index.db* && cp "$index"* .
  mkdir -p "${joined%/*}"
  sqlite3 index.db .dump | sed -e 's/^CREATE TABLE \(IF NOT EXISTS \)\{0,1\}/CREATE TABLE IF NOT EXISTS /' -e 's/^INSERT INTO /INSERT OR REPLACE INTO /' | sqlite3 -bail "$joined"
  # A set's own journal would else be taken for this database's.
  : >"$joined-wal"
done
mkdir -p /out/home/agent
chown -R -h agent:agent /out/home/agent
