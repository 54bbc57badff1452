#!/bin/sh
# attach RELAY pipes|terminal PROGRAM ARG...: runs PROGRAM for a caller on the host.
# RELAY is the text of relay.pl. Every apt-based image has perl.
relay=$1
shift
if [ -x /usr/bin/perl ]; then PERL_BADLANG=0 exec /usr/bin/perl -e "$relay" -- "$@"; fi

# Without perl, the caller also waits for what PROGRAM leaves running on its output.
[ "$1" = pipes ] || { shift && exec "$@"; }
shift
echo "msb-shell-started $$" >&2
read -r _ # the caller's padding
trap : HUP INT QUIT TERM USR1 USR2
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
status=$?
printf '\0msb-shell-ended\n' >&3
exit $status
