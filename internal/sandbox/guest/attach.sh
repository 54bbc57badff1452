#!/bin/sh
# attach MARK PROGRAM ARG...: runs PROGRAM for a caller on the host.
# The first line on stderr tells the caller which process group to signal. This shell stays
# so that a death by signal becomes the usual status, which msb would report as 255.
echo "$1 $$" >&2
shift
trap : HUP INT QUIT TERM USR1 USR2
exec 3>&2 2>/dev/null
(exec "$@" 2>&3 3>&-)
exit $?
