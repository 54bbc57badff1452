#!/bin/sh
# Yarn's part of store.sh.

classic() { case $(yarn --version) in 1.*) ;; *) return 1 ;; esac; }

fetch_classic() {
  # For root it would choose a place outside the home.
  export YARN_CACHE_FOLDER="${XDG_CACHE_HOME:-$HOME/.cache}/yarn"
  # The lockfile has the addresses of yarn's own registry, and the store's names do not depend on them.
  own=$(cd / && HOME=/tmp NPM_CONFIG_USERCONFIG=/dev/null yarn config get registry)
  OWN="\"${own%/}/" OURS="\"${registry%/}/" node -e '
    fs.writeFileSync("yarn.lock", fs.readFileSync("yarn.lock", "utf8").split(process.env.OWN).join(process.env.OURS))'
  echo always-auth=true >>"$HOME/.npmrc"
  yarn install --frozen-lockfile --ignore-scripts --non-interactive --no-progress --registry "$registry"
}

# Berry reads no .npmrc. Its own file takes variables too, so no token is written to it.
settings_from_npmrc='
  const settings = { npmRegistryServer: process.argv[1], npmScopes: {}, npmRegistries: {}, unsafeHttpWhitelist: [] };
  for (const [, key, value] of fs.readFileSync(process.env.NPM_CONFIG_USERCONFIG, "utf8").matchAll(/^(.*?)=(.*)$/gm)) {
    if (value.startsWith("http:")) settings.unsafeHttpWhitelist.push(new URL(value).hostname);
    if (key.endsWith(":registry")) settings.npmScopes[key.slice(1, -":registry".length)] = { npmRegistryServer: value };
    if (key.endsWith("/:_authToken")) settings.npmRegistries[key.slice(0, -"/:_authToken".length)] = { npmAuthToken: value, npmAlwaysAuth: true };
  }
  JSON.stringify(settings)'

install_berry() { YARN_ENABLE_SCRIPTS=false YARN_ENABLE_TELEMETRY=false YARN_ENABLE_HARDENED_MODE=false yarn install --immutable; }

fetch() {
  registry=$(npm config get registry)
  if classic; then
    fetch_classic
  else
    node -p "$settings_from_npmrc" "$registry" >"$HOME/.yarnrc.yml"
    YARN_HTTP_PROXY=${HTTP_PROXY:-${http_proxy:-}} YARN_HTTPS_PROXY=${HTTPS_PROXY:-${https_proxy:-}} install_berry
  fi
}

check() {
  if classic; then yarn install --frozen-lockfile --offline --ignore-scripts --non-interactive --no-progress; else YARN_ENABLE_NETWORK=false install_berry; fi
}

kept() { if classic; then yarn cache dir; else echo "$(yarn config get globalFolder)/cache"; fi; }
