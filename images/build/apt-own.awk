# Tells the distribution's apt sources from those of a third party, which often adds its line to
# sources.list. The entries of debian.sources, ubuntu.sources and sources.list must come first, in that order.

# An entry is a line of a .list file, or a paragraph of a .sources file.
function uri_of(entry) {
  if (!sub(/^[ \t]*deb(-src)?[ \t]+(\[[^]]*\][ \t]*)?/, "", entry) && match(tolower(entry), /uris:[ \t\n]*/)) entry = substr(entry, RSTART + RLENGTH)
  sub(/[ \t\n].*/, "", entry)
  sub(/\/\/[^\/]*@/, "//", entry)
  return entry
}

function is_distributions(file, entry,    host) {
  host = uri_of(entry)
  sub(/^[^\/]*\/\//, "", host)
  sub(/\/.*/, "", host)
  if (file ~ /\/(debian|ubuntu)\.sources$/ || !found_first) own[host] = found_first = 1
  return (host in own) || host ~ /\.(debian\.org|ubuntu\.com)$/ || entry ~ /[a-z]-(security|updates)[ \t\n]/
}
