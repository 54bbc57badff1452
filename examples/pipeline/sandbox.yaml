base: ubuntu:24.04
packages: [git, jq, ripgrep]
opencode: {version: 1.18.33}
