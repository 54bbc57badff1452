# agent.yaml, with a headless browser on PATH as `chromium`.
packages: [build-essential, curl, git, jq, python3, ripgrep, unzip]
tools:
  node: {version: 22.22.3}
  pnpm: {version: 10.29.3}
  bun: {version: 1.3.14}
  uv: {version: 0.12.21}
  docker: {}
opencode: {version: 1.18.33}
steps:
  - name: install a headless browser
    env: {PLAYWRIGHT_BROWSERS_PATH: /opt/playwright}
    cache: [/root/.npm]
    run: |
      . /etc/os-release
      if [ "$ID" = ubuntu ]; then
        # Ubuntu's chromium package is only a stub for a snap, so take Playwright's build.
        npx --yes playwright-core@1.64.1 install --with-deps --only-shell chromium
        browser=$(find /opt/playwright -type f \( -name chrome-headless-shell -o -name headless_shell \))
        ln -s "$browser" /usr/local/bin/chromium
      else
        apt-get update
        apt-get install --yes --no-install-recommends chromium fonts-liberation
      fi
      chromium --version
