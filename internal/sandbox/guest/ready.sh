#!/bin/sh
# ready BOOT-ID NAME CHECK SECONDS: waits for CHECK to succeed, and tries it at least once.
read -r boot </proc/sys/kernel/random/boot_id
[ "$boot" = "$1" ] || { echo "the VM was restarted outside Terraform, so on_start and docker have not run" && exit 1; }
[ -n "$3" ] || exit 0

files=$HOME/.local/state/on-start/$2
shell=$(command -v bash || echo /bin/sh)
now() { read -r uptime _ </proc/uptime && echo "${uptime%.*}"; }
deadline=$(($(now) + $4))
until timeout 60 "$shell" -c "$3" </dev/null >"$files.ready" 2>&1; do
  status=$(cat "$files.status" 2>/dev/null)
  if [ "${status:-0}" != 0 ]; then
    echo "the on_start command \"$2\" exited with status $status, and is not ready"
  elif [ "$(now)" -ge "$deadline" ]; then
    echo "the on_start command \"$2\" is not ready"
  else
    sleep 0.5
    continue
  fi
  echo "The end of its log, $files.log:"
  tail -n 30 "$files.log" | tail -c 8000
  echo "The last check printed:"
  tail -c 2000 "$files.ready"
  exit 1
done
