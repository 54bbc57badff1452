#!/bin/sh
# Starts our program on the far side, and first takes it from the input if it is not there.
# The caller sets mark, platform, digest, size and settings. The shell reads the whole of
# this block before it runs any of it, so that the rest of the input is left to it.
# shellcheck disable=SC2154
{
  say() { printf '\n%s %s\n' "$mark" "$*"; }
  fail() { echo "$*" >&2 && exit 1; }
  sound() {
    found=$(sha256sum <"$1" 2>/dev/null || shasum -a 256 <"$1") || fail "it has neither sha256sum nor shasum: install one"
    [ "${found%% *}" = "$digest" ]
  }

  case $(uname -sm) in
    "Linux x86_64") here=linux/amd64 ;;
    "Linux aarch64" | "Linux arm64") here=linux/arm64 ;;
    "Darwin arm64") here=darwin/arm64 ;;
    "Darwin x86_64") here=darwin/amd64 ;;
    *) fail "it is a $(uname -sm) machine, and a host must be Linux or macOS, on amd64 or arm64" ;;
  esac
  if [ "$here" != "$platform" ]; then
    say platform "$here"
    read -r digest size || exit 1
  fi

  dir=${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-msb/programs/$digest
  program=$dir/terraform-provider-msb
  # shellcheck disable=SC3013 # every sh has -nt
  if [ ! -x "$program" ] || [ ! "$dir/checked" -nt "$program" ]; then
    if [ ! -x "$program" ] || ! sound "$program"; then
      part=$dir/part.$$
      trap 'rm -f "$part"' EXIT
      trap 'exit 1' HUP PIPE TERM
      (umask 077 && mkdir -p "$dir" && : >"$part") || fail "our program cannot be put into $dir: let this user write there"
      say send
      head -c "$size" >"$part" || fail "our program cannot be put into $dir: make room there"
      sound "$part" || fail "our program did not arrive whole: try again"
      { chmod 700 "$part" && mv -f "$part" "$program"; } || exit 1
      trap - EXIT HUP PIPE TERM
    fi
    touch "$dir/checked" 2>/dev/null
  fi

  # A command over ssh gets no login PATH, and msb's installer uses these.
  export PATH="$PATH:$HOME/.local/bin:$HOME/.microsandbox/bin:/usr/local/bin:/opt/homebrew/bin"
  cd / && exec "$program" serve "$mark" "$settings"
}
