#!/bin/sh
# Gives the directory $1 to the agent, and passwordless sudo if $2 is true.
set -eu

case $1 in
  /home/agent/*) setpriv --reuid=agent --regid=agent --clear-groups mkdir -p -- "$1" ;;
  *) mkdir -p -- "$1" && chown agent:agent -- "$1" ;;
esac

# A mounted checkout has the host's owners, and git would refuse it.
grep -qs 'directory = \*' /etc/gitconfig || printf '[safe]\n\tdirectory = *\n' >>/etc/gitconfig

rm -f /etc/sudoers.d/agent
if [ "$2" = true ]; then
  # A sandbox may have no DNS, and sudo would wait to look up its own host's name.
  printf 'Defaults !fqdn\nagent ALL=(ALL:ALL) NOPASSWD: ALL\n' >/etc/sudoers.d/agent
  chmod 0440 /etc/sudoers.d/agent
fi
