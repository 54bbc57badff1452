#!/bin/sh
# Installed in /etc/profile.d. Debian's /etc/profile replaces PATH, so this gives a login shell
# back the one that it was started with. What a profile added, at either end, stays.

msb_path=$({ command -p sed -zn 's/^PATH=//p' "/proc/$$/environ" | command -p tr -d '\0'; } 2>/dev/null) || msb_path=
if [ -n "$msb_path" ] && [ "$msb_path" != "$PATH" ]; then
  msb_known=:$msb_path:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/games:/usr/games:
  msb_rest=$PATH: msb_front='' msb_past_front=''
  while [ -n "$msb_rest" ]; do
    msb_dir=${msb_rest%%:*} msb_rest=${msb_rest#*:}
    case $msb_known in
      *:"$msb_dir":*) msb_past_front=true ;;
      *) if [ -n "$msb_past_front" ]; then msb_path=$msb_path:$msb_dir; else msb_front=$msb_front$msb_dir:; fi ;;
    esac
  done
  export PATH="$msb_front$msb_path"
fi
unset msb_path msb_known msb_rest msb_front msb_past_front msb_dir
