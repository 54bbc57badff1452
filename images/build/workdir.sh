#!/bin/sh
# Gives the directory $1 to the agent, one environment in every kind of shell, passwordless
# sudo if $2 is true, and a place in the groups that $3 lists.
set -eu

case $1 in
  /home/agent/*) setpriv --reuid=agent --regid=agent --clear-groups mkdir -p -- "$1" ;;
  *) mkdir -p -- "$1" && chown agent:agent -- "$1" ;;
esac

[ -z "$3" ] || usermod --append --groups "$3" agent

# A mounted checkout has the host's owners, and git would refuse it.
grep -qs 'directory = \*' /etc/gitconfig || printf '[safe]\n\tdirectory = *\n' >>/etc/gitconfig

install -D -m 0644 /dev/msb-build/profile/login-path.sh /etc/profile.d/00-msb-path.sh
# The skeleton puts ~/bin and ~/.local/bin first, where the image has them last. It still may after
# `su -` or ssh, which start from the distribution's PATH: the one with /usr/games.
if [ -f /home/agent/.profile ]; then
  # shellcheck disable=SC2016 # the profile expands them
  sed -E -i --follow-symlinks \
    's#^    (PATH="(\$HOME/(\.local/)?bin):\$PATH")$#    case :$PATH: in *:"\2":*) ;; *:/usr/games:*) \1 ;; esac#' /home/agent/.profile
fi

rm -f /etc/sudoers.d/agent
if [ "$2" = true ]; then
  # A sandbox may have no DNS, and sudo would wait to look up its own host's name. These two users
  # may run anything, so their environment is kept. `sudo -i` heeds only env_keep.
  cat >/etc/sudoers.d/agent <<'END'
Defaults !fqdn
Defaults:agent,root !env_reset, !env_delete, !env_check, !secure_path, env_keep += "*", always_set_home
agent ALL=(ALL:ALL) NOPASSWD: ALL
END
  chmod 0440 /etc/sudoers.d/agent
fi
