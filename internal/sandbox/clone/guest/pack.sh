#!/bin/sh
# pack DIR: prints a pack. Its input is the IDs to send, an empty line, and the IDs that the host has.
enter "$1"
{
  while read -r id && [ -n "$id" ]; do echo "$id"; done
  objects | sed 's/^/^/'
} | git pack-objects --quiet --revs --delta-base-offset --stdout
