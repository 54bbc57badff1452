base: 127.0.0.1:38341/base:2
platform: linux/amd64
lock_file: tools.lock.json
packages: [jq]
tools: {node: {}, bun: {version: 1.3.14}}
npm_global: [semver@7.6.3]
