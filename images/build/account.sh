#!/bin/sh
# Gives uid and gid 1000 to the user agent, and drops the package lists that came with the base.
set -eu

field() { getent "$1" "$2" | cut -d: -f"$3"; }

# inherit HOME gives the agent what the base's user had there, as nvm, pyenv and rustup keep their
# tools. Those look for themselves both under the old path and under $HOME, so both must lead to them.
inherit() {
  if [ "$1" = /home/agent ] || [ ! -d "$1" ]; then
    return
  elif [ "${1%/*}" = /home ] && diff -rq /etc/skel "$1" >/dev/null 2>&1; then
    rm -rf "$1"
  elif [ "${1%/*}" = /home ] && [ ! -L "$1" ] && [ ! -e /home/agent ]; then
    mv "$1" /home/agent
    ln -s agent "$1"
  else
    # A home anywhere else, such as /app, holds more than that user's settings, and stays there.
    [ -d /home/agent ] || { mkdir -p /home/agent && cp -R /etc/skel/. /home/agent; }
    find -H "$1" -mindepth 1 -maxdepth 1 -name '.*' ! -name '.git*' -uid 1000 -type d -exec ln -s -t /home/agent {} + 2>/dev/null || true
  fi
}

if [ "$(field passwd agent 3,4,6)" != 1000:1000:/home/agent ]; then
  while user=$(field passwd 1000 1) && [ -n "${user:=$(field passwd agent 1)}" ]; do
    home=$(field passwd "$user" 6)
    userdel --force "$user"
    inherit "${home%/}"
    rm -f "/var/mail/$user" "/etc/sudoers.d/$user"
  done
  if [ "$(field group agent 3)" != 1000 ]; then
    if getent group agent >/dev/null; then groupdel --force agent; fi
    group=$(field group 1000 1)
    if [ -n "$group" ]; then groupmod --new-name agent "$group"; else groupadd --gid 1000 agent; fi
  fi
  useradd --uid 1000 --gid 1000 --no-log-init --create-home --shell /bin/bash agent
  chown -R agent:agent /home/agent
fi
# Made now, so that a later copy or cache mount below them does not leave them to root.
install -d -o agent -g agent /home/agent /home/agent/.cache /home/agent/.config /home/agent/.local /home/agent/.local/bin /home/agent/.local/share

rm -rf /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb
