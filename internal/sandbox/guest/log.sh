#!/bin/sh
# log NAME FOLLOW: prints the log of an on_start command, and if FOLLOW is true goes on as it grows.
log=$HOME/.local/state/on-start/$1.log
if [ "$2" = true ]; then exec tail -n +1 -F -- "$log"; fi
[ ! -e "$log" ] || cat -- "$log"
