version: "2"
run:
  build-tags: [bench, release]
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
    - revive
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
          files: ["**/internal/**", "**/images/**", "!**/internal/provider/**", "!$test"]
          deny:
            - {pkg: github.com/hashicorp/terraform-, desc: only provider imports Terraform}
        the-faces-are-on-top:
          files: ["**/internal/**", "**/images/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/provider, desc: only main imports a face}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/cli, desc: only main imports a face}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/test/testenv, desc: it is for tests}
        specs-and-recipes-are-plain-data:
          files: ["**/internal/image/spec/**", "**/internal/image/recipe/**"]
          deny:
            - {pkg: github.com/moby/buildkit, desc: spec and recipe know nothing of LLB or of a daemon}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/msb, desc: spec and recipe know nothing of msb}
        the-recipe-follows-the-spec:
          files: ["**/internal/image/spec/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image/recipe, desc: an image flows one way}
        the-hash-follows-the-recipe:
          files: ["**/internal/image/spec/**", "**/internal/image/recipe/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image/hash, desc: an image flows one way}
        llb-follows-the-hash:
          files: ["**/internal/image/spec/**", "**/internal/image/recipe/**", "**/internal/image/hash/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb, desc: an image flows one way}
        buildkit-and-msb-follow-llb:
          files: ["**/internal/image/spec/**", "**/internal/image/recipe/**", "**/internal/image/hash/**", "**/internal/image/recipe2llb/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image/builder, desc: an image flows one way}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image/store, desc: an image flows one way}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/image$, desc: an image flows one way}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/msb, desc: an image flows one way}
        only-these-run-programs:
          files: ["**/internal/**", "!**/internal/msb/**", "!**/internal/image/builder/**", "!**/internal/test/testenv/**", "!**/internal/test/acceptance/**", "!**/internal/test/internet/**",
            "!**/internal/sandbox/attach.go", "!**/internal/sandbox/run.go", "!$test"]
          deny:
            - {pkg: os/exec, desc: "only msb runs msb, builder buildkitd, and the shell a user's command"}
        core-packages-log-through-hclog:
          files: ["**/internal/**", "!**/internal/test/testenv/**", "!**/internal/test/acceptance/**", "!**/internal/test/internet/**", "!$test"]
          deny:
            - {pkg: log$, desc: use go-hclog}
            - {pkg: log/slog, desc: use go-hclog}
    revive:
      rules:
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/msb-terraform]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
