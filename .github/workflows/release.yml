name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - id: key
        uses: crazy-max/ghaction-import-gpg@v6
        with:
          gpg_private_key: ${{ secrets.GPG_PRIVATE_KEY }}
          passphrase: ${{ secrets.GPG_PASSPHRASE }}
      - name: Export the public key for the builds
        run: echo "GPG_PUBLIC_KEY=$(gpg --export --export-options export-minimal "$GPG_FINGERPRINT" | base64 -w0)" >>"$GITHUB_ENV"
        env:
          GPG_FINGERPRINT: ${{ steps.key.outputs.fingerprint }}
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      # First, because the registries take a GitHub release at once and never give a version back.
      - name: Push the frontend image
        run: make frontend IMAGE="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/msb-frontend:${GITHUB_REF_NAME#v}"
      - name: Push the pod's image
        run: make pod VERSION="${GITHUB_REF_NAME#v}" IMAGE="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/msb-pod:${GITHUB_REF_NAME#v}"
      - uses: goreleaser/goreleaser-action@v6
        with:
          version: v2.11.2
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          GPG_FINGERPRINT: ${{ steps.key.outputs.fingerprint }}
