# For a sandbox.yaml that has `lock_file: sandbox.lock.json`.
name: renew the lock
on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: renew-lock
env:
  PROVIDER_VERSION: v0.3.0 # the version that the hosts use
  BUILDKIT_HOST: docker-container://buildkitd
defaults:
  run:
    shell: bash
jobs:
  renew:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: go install "github.com/msb-terraform/terraform-provider-msb@$PROVIDER_VERSION"
      - uses: docker/setup-qemu-action@v3
      - run: |
          docker run --detach --name buildkitd --privileged moby/buildkit
          timeout 60 sh -c 'until docker exec buildkitd buildctl debug workers; do sleep 1; done'
      - name: Renew the lock, and open a pull request with what differs
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          terraform-provider-msb build -f sandbox.yaml --output "$RUNNER_TEMP/before.tar"
          terraform-provider-msb lock -f sandbox.yaml --update
          if git diff --quiet; then exit 0; fi
          terraform-provider-msb build -f sandbox.yaml --output "$RUNNER_TEMP/after.tar"
          # Indented, it is a block of text to GitHub, whose limit is 65,536 characters.
          terraform-provider-msb diff "$RUNNER_TEMP/before.tar" "$RUNNER_TEMP/after.tar" | sed 's/^/    /' >"$RUNNER_TEMP/diff"
          truncate --size '<60000' "$RUNNER_TEMP/diff"

          git switch --create renew-lock
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' commit --all --message "Renew the image's lock"
          git push --force origin renew-lock
          if [ "$(gh pr list --head renew-lock --json number --jq length)" = 0 ]; then
            gh pr create --title "Renew the image's lock" --body-file "$RUNNER_TEMP/diff"
          else
            gh pr edit renew-lock --body-file "$RUNNER_TEMP/diff"
          fi
