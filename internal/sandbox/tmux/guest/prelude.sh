#!/bin/sh
# The start of each script here.
# shellcheck disable=SC2034 # the scripts that follow use it
sessions=$HOME/.local/state/msbtf/sessions
unset TMUX TMUX_TMPDIR

# in_tmux NAME ARG...: runs a command of tmux on the server of that session.
in_tmux() {
  server=msbtf-$1
  shift
  tmux -u -L "$server" "$@"
}

runs() { in_tmux "$1" has-session 2>/dev/null; }

# tmux refuses a terminal that the guest does not know, and nearly every terminal can do all that xterm can.
if [ -z "${TERM:-}" ] || [ "$TERM" = dumb ] || ! infocmp "$TERM" >/dev/null 2>&1; then export TERM=xterm-256color; fi
