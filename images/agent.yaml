# A coding agent's image: compilers, the usual package managers, Docker and OpenCode.
packages: [build-essential, curl, git, jq, python3, ripgrep, unzip]
tools:
  node: {version: 22.22.3}
  pnpm: {version: 10.29.3}
  bun: {version: 1.3.14}
  uv: {version: 0.12.21}
  docker: {}
opencode: {version: 1.18.33}
