#!/bin/sh
# credential USER SECRET ACTION: git's helper for a secret's host. It gives the placeholder.
[ "$3" = get ] && [ -z "${MSB_GIT_ASKING:-}" ] || exit 0
request=$(cat)
# git asks the system's helpers first, so the user's own get their turn here.
if printf '%s\n' "$request" | MSB_GIT_ASKING=1 GIT_TERMINAL_PROMPT=0 git credential fill 2>/dev/null; then exit 0; fi
printf '%s\n' "$request" | grep -q '^username=' || echo "username=$1"
echo "password=\$MSB_$2"
