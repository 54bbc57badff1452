#!/bin/sh
# probe DIR [NAME EMAIL]: says how far the clone in DIR has come, and makes room for one that must begin.
# A clone that is there gets the author that its repository on the host has of its own.
stage=$1/.msb-clone
if [ -e "$1/.git" ]; then
  # This is all that an interruption after the last rename leaves.
  if [ -e "$stage/ready" ] && [ ! -e "$stage/tree/.git" ]; then rm -rf "$stage"; fi
  if [ $# = 3 ] && has_git; then (enter "$1" && set_author name "$2" && set_author email "$3") >/dev/null 2>&1 || true; fi
  echo present
elif ! has_git; then
  echo no-git
elif [ -e "$stage/ready" ] && [ -e "$stage/tree/.git" ]; then
  echo staged
elif { rm -rf "$stage" && mkdir -p "$stage"; } 2>/dev/null; then
  echo empty
else
  echo "denied $(id -u):$(id -g)"
fi
