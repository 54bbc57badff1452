#!/bin/sh
# survey MANIFEST: prints "given VERSION  PATH" for each file that was copied before, and "has CHECKSUM  PATH"
# for each of those, and of the paths in its input, that exists. A path is absolute, or relative to the home.
cd || exit
manifest=$1
[ -f "$manifest" ] || manifest=/dev/null
sed 's/^/given /' "$manifest"
paths=$({ cat && cut -d' ' -f3- "$manifest"; } | LC_ALL=C sort -u)

# Whatever is there counts as the guest's own, unless a later line has its checksum.
printf '%s\n' "$paths" | while IFS= read -r path; do
  if [ -e "$path" ] || [ -L "$path" ]; then printf 'has other  %s\n' "$path"; fi
done
printf '%s\n' "$paths" | while IFS= read -r path; do
  if [ -f "$path" ]; then printf '%s\0' "$path"; fi
done | xargs -0 -r sha256sum 2>/dev/null | sed 's/^/has /'
