name: sandbox
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: sandbox
defaults:
  run:
    shell: bash
jobs:
  apply:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: hashicorp/setup-terraform@v3
      - name: Let ssh in, and only to the right machine
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          KNOWN_HOSTS: ${{ vars.KNOWN_HOSTS }}
        run: |
          umask 077 && mkdir -p ~/.ssh
          printenv SSH_KEY >~/.ssh/id_ed25519
          printenv KNOWN_HOSTS >~/.ssh/known_hosts
      - run: terraform init && terraform apply -auto-approve
        env:
          PG_CONN_STR: ${{ secrets.PG_CONN_STR }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # Before a sandbox loses its disk, its work is fetched into this checkout, which goes with the runner.
      - name: Keep the work that the apply has fetched
        if: always()
        run: git for-each-ref --format='%(refname)' refs/remotes/msb refs/msb | xargs --no-run-if-empty git bundle create work.bundle
      - uses: actions/upload-artifact@v4
        if: always()
        with: {name: work, path: work.bundle, if-no-files-found: ignore}
