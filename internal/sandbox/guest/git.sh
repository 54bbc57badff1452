#!/bin/sh
# git HELPER [ETC]: installs the text HELPER, and git's settings from standard input. They are
# included at the top of the system's, so that every other setting wins.
set -e
exec 2>&1
umask 022
etc=${2:-/etc}
mkdir -p "$etc/msb-git"
cd "$etc/msb-git"
cat >config.new
printf '%s' "$1" >credential.new
chmod 755 credential.new
mv -f credential.new credential
mv -f config.new config
cd ..
if ! grep -qs 'path = msb-git/config$' gitconfig; then
  printf '[include]\n\tpath = msb-git/config\n' >gitconfig.new
  [ ! -e gitconfig ] || cat gitconfig >>gitconfig.new
  # A rename, so that a file of the host's that is mounted there is never written.
  mv -f gitconfig.new gitconfig
fi
