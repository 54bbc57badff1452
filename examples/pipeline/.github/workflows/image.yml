name: image
on:
  push:
    branches: [main]
permissions:
  contents: read
  packages: write
# One at a time, so that an older commit cannot move the tag latest back.
concurrency: image
env:
  REPOSITORY: ghcr.io/acme/agent
  PROVIDER_VERSION: v0.3.0 # the version that the hosts use
jobs:
  push:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/msb-terraform/terraform-provider-msb@$PROVIDER_VERSION"
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - uses: docker/setup-qemu-action@v3
      - run: |
          docker run --detach --name buildkitd --privileged moby/buildkit
          timeout 60 sh -c 'until docker exec buildkitd buildctl debug workers; do sleep 1; done'
      - run: |
          terraform-provider-msb build -f sandbox.yaml --builder docker-container://buildkitd \
            --push "$REPOSITORY" --tag latest --platform linux/amd64,linux/arm64 --compression zstd --provenance \
            --cache-from "$REPOSITORY:cache" --cache-to "$REPOSITORY:cache" | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash
