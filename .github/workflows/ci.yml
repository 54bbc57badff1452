name: ci
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - make test-release
          - make test TERRAFORM=terraform-oldest
          - make test TERRAFORM=terraform-newest
          - make test TERRAFORM=tofu
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      # The tests start their own buildkitd and Docker, as root.
      - run: |
          sudo git config --system --add safe.directory "$PWD"
          sudo env "PATH=$PATH" sh -c "$COMMAND"
        env:
          COMMAND: ${{ matrix.command }}
