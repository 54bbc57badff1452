version: "2"
run:
  build-tags: [bench]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - errors.AsType
    depguard:
      rules:
        only-the-provider-knows-terraform:
          files: ["**/internal/**", "!**/internal/provider/**", "!$test"]
          deny:
            - pkg: github.com/hashicorp/terraform-
              desc: only internal/provider imports Terraform
        specs-and-recipes-are-plain-data:
          files: ["**/internal/spec/**", "**/internal/recipe/**"]
          deny:
            - pkg: github.com/moby/buildkit
              desc: spec and recipe know nothing of LLB or of a daemon
            - pkg: github.com/msb-terraform/terraform-provider-msb/internal/msb
              desc: spec and recipe know nothing of msb
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
