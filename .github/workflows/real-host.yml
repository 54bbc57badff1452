# What the other tests have a stand-in for: ubuntu:24.04, hardware KVM, the newest msb and a current Docker.
name: real host
on:
  workflow_dispatch:
  schedule:
    - cron: "17 4 * * 1"
permissions:
  contents: read
jobs:
  tests:
    name: Every test, on Ubuntu, KVM and the newest msb
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - name: Put Ubuntu in the stand-in's place
        run: |
          mkdir .tools
          docker export "$(docker create ubuntu:24.04)" --output .tools/base.tar
          tar --delete -f .tools/base.tar dev .dockerenv
      - name: Find the newest release of msb
        run: |
          version=$(npm view @superradcompany/microsandbox-linux-x64-gnu version)
          test -n "$version"
          echo "MSB_TEST_VERSION=$version" | tee -a "$GITHUB_ENV"
      - run: |
          test -c /dev/kvm
          sudo git config --system --add safe.directory "$PWD"
          sudo env "PATH=$PATH" MSB_TEST_KVM=1 "MSB_TEST_VERSION=$MSB_TEST_VERSION" make test
  docker:
    name: The demo on Docker, containerd store ${{ matrix.containerd }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        containerd: [true, false]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: docker/setup-docker-action@v4
        with:
          version: latest
          set-host: true
          daemon-config: '{"features": {"containerd-snapshotter": ${{ matrix.containerd }}}}'
      - run: |
          sudo chmod a+rw /dev/kvm
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build on ubuntu:24.04, and boot it
        shell: bash
        run: |
          BUILDKIT_HOST=docker make demo | tee demo.log
          if grep 'stand-in base' demo.log; then exit 1; fi
          grep -E '^active += true' demo.log
      - name: Build with buildx and the frontend image
        run: |
          docker run --detach --publish 5000:5000 registry:3
          timeout 60 sh -c 'until curl -fs localhost:5000/v2/; do sleep 1; done'
          make frontend IMAGE=localhost:5000/msb-frontend:test
          { echo '# syntax=localhost:5000/msb-frontend:test' && cat images/agent.yaml; } >images/with-syntax.yaml
          docker buildx build -f images/with-syntax.yaml --tag agent --load images
          docker run --rm agent sh -ec 'grep Ubuntu /etc/os-release; node --version; uv --version; opencode --version'
