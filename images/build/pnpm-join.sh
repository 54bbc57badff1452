#!/bin/sh
# Writes, in /out, an index for pnpm's store at $1 that has the rows of every set's, and the same rows as SQL for msb-seed.
# It joins pnpm's notes of the lockfiles that it has checked in the same way, without which it would ask the registry.
set -eu

cd /tmp
mkdir -p /out/home/agent /out/opt/msb/pnpm-index
for index in /dev/msb-build/sets/*"$1"/*/index.db; do
  [ -f "$index" ] || continue
  joined=/out/${index#/dev/msb-build/sets/*/}
  # SQLite writes beside a database that it only reads.
  rm -f index.db* && cp "$index"* .
  sqlite3 index.db .dump | sed -e 's/^CREATE TABLE \(IF NOT EXISTS \)\{0,1\}/CREATE TABLE IF NOT EXISTS /' -e 's/^INSERT INTO /INSERT OR IGNORE INTO /' >rows
  mkdir -p "${joined%/*}"
  sqlite3 -bail "$joined" <rows
  cat rows >>"/out/opt/msb/pnpm-index/$(basename "${joined%/*}").sql"
  # A set's own journal would else be taken for this database's.
  : >"$joined-wal"
done
verified=/home/agent/.cache/pnpm/lockfile-verified.jsonl
for notes in /dev/msb-build/sets/*"$verified"; do
  [ -f "$notes" ] || continue
  mkdir -p "/out${verified%/*}"
  tee -a "/out$verified" <"$notes" >>/out/opt/msb/pnpm-index/verified.jsonl
done
chown -R -h agent:agent /out/home/agent
