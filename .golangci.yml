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
    - forbidigo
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
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|Tick)$', msg: a pure package reads no clock}
        - {pattern: '^(filepath\.(Abs|EvalSymlinks|Glob|Walk.*)|net\.(Dial|Listen|Lookup).*)$', msg: a pure package touches no file and no network}
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard: {rules: "${base-path}/tools/lint/rules.go", failOn: all}
    depguard:
      rules:
        only-the-provider-knows-terraform:
          files: ["**/internal/**", "**/images/**", "!**/internal/provider/**", "!$test"]
          deny:
            - {pkg: github.com/hashicorp/terraform-, desc: only provider imports Terraform}
        specs-and-recipes-are-plain-data:
          files: ["**/internal/image/spec/**", "**/internal/image/recipe/**"]
          deny:
            - {pkg: github.com/moby/buildkit, desc: spec and recipe know nothing of LLB or of a daemon}
        only-these-run-programs:
          files: ["**/internal/**", "!**/internal/msb/**", "!**/internal/image/builder/**", "!**/internal/sandbox/shell/**", "!**/internal/sandbox/clone/**",
            "!**/internal/child/**", "!**/internal/host/remote/process.go", "!**/internal/host/overssh/process.go",
            "!**/internal/host/daemon/**", "!**/internal/monitor/autostart/**", "!**/internal/image/frontend/secrets.go", "!**/internal/cli/lock.go",
            "!**/internal/caller/**", "!**/internal/detect/git.go", "!**/internal/sandbox/secret/source/**", "!**/internal/test/**", "!$test"]
          deny:
            - {pkg: os/exec, desc: "only msb runs msb, builder buildkitd, the frontend a step, the command lock Terraform, daemon the monitor, overssh ssh, remote our own program, autostart the service manager, detect git, and the caller git or a user's command"}
        one-door:
          files: ["**/internal/provider/**", "**/internal/cli/**", "**/internal/caller/**", "**/internal/monitor/**", "**/internal/image/**", "!$test"]
          deny:
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/msb$, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/store/, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox$, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/access, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell, desc: a store is reached only through host}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state, desc: a store is reached only through host}
        # These packages are plan, spec and all of ours that those two import. The forbidigo rule below has the same list.
        pure:
          files: ["**/internal/sandbox/{plan,spec,egress,secret,session,trust,volume}/*.go", "**/internal/{msb/microvm,lexical,strict}/*.go", "!$test"]
          deny:
            - {pkg: os, desc: "a pure package touches no file, process or clock"}
            - {pkg: io/fs, desc: "a pure package touches no file, process or clock"}
            - {pkg: context, desc: "a pure package touches no file, process or clock"}
            - {pkg: syscall, desc: "a pure package touches no file, process or clock"}
            - {pkg: net/http, desc: "a pure package touches no file, process or clock"}
            - {pkg: crypto/rand, desc: "a pure package touches no file, process or clock"}
            - {pkg: math/rand, desc: "a pure package touches no file, process or clock"}
            - {pkg: golang.org/x/sys, desc: "a pure package touches no file, process or clock"}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/hostfile, desc: "a pure package touches no file, process or clock"}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/child, desc: "a pure package touches no file, process or clock"}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/claim, desc: "a pure package touches no file, process or clock"}
            - {pkg: github.com/msb-terraform/terraform-provider-msb/internal/msb$, desc: "a pure package touches no file, process or clock"}
        core-packages-log-through-hclog:
          files: ["**/internal/**", "!**/internal/test/**", "!$test"]
          deny:
            - {pkg: log$, desc: use go-hclog}
            - {pkg: log/slog, desc: use go-hclog}
        # Each package may import only the packages of ours that it lists.
        provider:
          <<: &only-these {list-mode: lax, deny: [{pkg: github.com/msb-terraform/terraform-provider-msb, desc: it is not in the list of this package}]}
          files: ["**/internal/provider/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/caller$
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/declared$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/hosts$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/builder$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress/policyfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        cli:
          <<: *only-these
          files: ["**/internal/cli/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/caller$
            - github.com/msb-terraform/terraform-provider-msb/internal/child$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/daemon$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/hosts$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/launch$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/pod$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/builder$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/inventory$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/monitor$
            - github.com/msb-terraform/terraform-provider-msb/internal/monitor/autostart$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/backup$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/scaffold$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        caller:
          <<: *only-these
          files: ["**/internal/caller/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/child$
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/declared$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/clone$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/files$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/transfer$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image:
          <<: *only-these
          files: ["**/internal/image/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/images$
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/declared$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/base$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/builder$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/inventory$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/mask$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-base:
          <<: *only-these
          files: ["**/internal/image/base/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-builder:
          <<: *only-these
          files: ["**/internal/image/builder/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/mask$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        credential:
          <<: *only-these
          files: ["**/internal/credential/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-dockerfile:
          <<: *only-these
          files: ["**/internal/image/dockerfile/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-frontend:
          <<: *only-these
          files: ["**/internal/image/frontend/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/mask$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-gitindex:
          <<: *only-these
          files: ["**/internal/image/gitindex/*.go", "!$test"]
        image-hash:
          <<: *only-these
          files: ["**/internal/image/hash/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/credential$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/gitindex$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/project$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-inventory:
          <<: *only-these
          files: ["**/internal/image/inventory/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-lock:
          <<: *only-these
          files: ["**/internal/image/lock/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-lock-resolve:
          <<: *only-these
          files: ["**/internal/image/lock/resolve/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/builder$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-mask:
          <<: *only-these
          files: ["**/internal/image/mask/*.go", "!$test"]
        image-oci:
          <<: *only-these
          files: ["**/internal/image/oci/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
        image-outbound:
          <<: *only-these
          files: ["**/internal/image/outbound/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/child$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-project:
          <<: *only-these
          files: ["**/internal/image/project/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        image-recipe:
          <<: *only-these
          files: ["**/internal/image/recipe/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/images$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-recipe2llb:
          <<: *only-these
          files: ["**/internal/image/recipe2llb/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/image/base$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/dockerfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-spec:
          <<: *only-these
          files: ["**/internal/image/spec/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-toolchain:
          <<: *only-these
          files: ["**/internal/image/toolchain/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        image-version:
          <<: *only-these
          files: ["**/internal/image/version/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        host:
          <<: *only-these
          files: ["**/internal/host/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/daemon$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/access$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/imagestore$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/usage$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/volumestore$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        host-daemon:
          <<: *only-these
          files: ["**/internal/host/daemon/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
        host-hosts:
          <<: *only-these
          files: ["**/internal/host/hosts/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/kubernetes$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/overssh$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/outbound$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        host-overssh:
          <<: *only-these
          files: ["**/internal/host/overssh/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/launch$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        host-program:
          <<: *only-these
          files: ["**/internal/host/program/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        host-remote:
          <<: *only-these
          files: ["**/internal/host/remote/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/wire$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
        host-wire:
          <<: *only-these
          files: ["**/internal/host/wire/*.go", "!$test"]
        sandbox:
          <<: *only-these
          files: ["**/internal/sandbox/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/backup$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/mount$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/volumestore$
        sandbox-access:
          <<: *only-these
          files: ["**/internal/sandbox/access/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/guest$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/sshproxy$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/tmux$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-backup:
          <<: *only-these
          files: ["**/internal/sandbox/backup/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk$
        sandbox-blocked:
          <<: *only-these
          files: ["**/internal/sandbox/blocked/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
        sandbox-clone:
          <<: *only-these
          files: ["**/internal/sandbox/clone/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/transfer$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-disk:
          <<: *only-these
          files: ["**/internal/sandbox/disk/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
        sandbox-egress:
          <<: *only-these
          files: ["**/internal/sandbox/egress/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-egress-policyfile:
          <<: *only-these
          files: ["**/internal/sandbox/egress/policyfile/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
        sandbox-files:
          <<: *only-these
          files: ["**/internal/sandbox/files/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/credential$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-guest:
          <<: *only-these
          files: ["**/internal/sandbox/guest/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust$
        sandbox-journal:
          <<: *only-these
          files: ["**/internal/sandbox/journal/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        sandbox-mount:
          <<: *only-these
          files: ["**/internal/sandbox/mount/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/credential$
            - github.com/msb-terraform/terraform-provider-msb/internal/declared$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-plan:
          <<: *only-these
          files: ["**/internal/sandbox/plan/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/trust$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-secret:
          <<: *only-these
          files: ["**/internal/sandbox/secret/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-secret-source:
          <<: *only-these
          files: ["**/internal/sandbox/secret/source/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/child$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-session:
          <<: *only-these
          files: ["**/internal/sandbox/session/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-shell:
          <<: *only-these
          files: ["**/internal/sandbox/shell/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
        sandbox-spec:
          <<: *only-these
          files: ["**/internal/sandbox/spec/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/session$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/volume$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        sandbox-sshproxy:
          <<: *only-these
          files: ["**/internal/sandbox/sshproxy/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/shell$
        sandbox-state:
          <<: *only-these
          files: ["**/internal/sandbox/state/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
        sandbox-tmux:
          <<: *only-these
          files: ["**/internal/sandbox/tmux/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
        sandbox-transfer:
          <<: *only-these
          files: ["**/internal/sandbox/transfer/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
        sandbox-trust:
          <<: *only-these
          files: ["**/internal/sandbox/trust/*.go", "!$test"]
        sandbox-volume:
          <<: *only-these
          files: ["**/internal/sandbox/volume/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        store-imagestore:
          <<: *only-these
          files: ["**/internal/store/imagestore/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/usage$
        store-secretstore:
          <<: *only-these
          files: ["**/internal/store/secretstore/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/usage$
        store-usage:
          <<: *only-these
          files: ["**/internal/store/usage/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
        store-volumestore:
          <<: *only-these
          files: ["**/internal/store/volumestore/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/usage$
        child:
          <<: *only-these
          files: ["**/internal/child/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
        claim:
          <<: *only-these
          files: ["**/internal/claim/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        declared:
          <<: *only-these
          files: ["**/internal/declared/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        hostfile:
          <<: *only-these
          files: ["**/internal/hostfile/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        lexical:
          <<: *only-these
          files: ["**/internal/lexical/*.go", "!$test"]
        msb:
          <<: *only-these
          files: ["**/internal/msb/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/child$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
        msb-microvm:
          <<: *only-these
          files: ["**/internal/msb/microvm/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        strict:
          <<: *only-these
          files: ["**/internal/strict/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        monitor:
          <<: *only-these
          files: ["**/internal/monitor/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/caller$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/daemon$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret/source$
        monitor-autostart:
          <<: *only-these
          files: ["**/internal/monitor/autostart/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        detect:
          <<: *only-these
          files: ["**/internal/detect/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/detect/devcontainer$
            - github.com/msb-terraform/terraform-provider-msb/internal/detect/versionfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        detect-devcontainer:
          <<: *only-these
          files: ["**/internal/detect/devcontainer/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        detect-versionfile:
          <<: *only-these
          files: ["**/internal/detect/versionfile/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/detect/devcontainer$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/version$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
        scaffold:
          <<: *only-these
          files: ["**/internal/scaffold/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/detect$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/image$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/builder$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/lock/resolve$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/recipe$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        host-kubeapi:
          <<: *only-these
          files: ["**/internal/host/kubeapi/*.go", "!$test"]
        host-kubernetes:
          <<: *only-these
          files: ["**/internal/host/kubernetes/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/claim$
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/kubeapi$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/launch$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/pod$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/hash$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/oci$
            - github.com/msb-terraform/terraform-provider-msb/internal/image/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/lexical$
            - github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/blocked$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/imagestore$
            - github.com/msb-terraform/terraform-provider-msb/internal/store/secretstore$
            - github.com/msb-terraform/terraform-provider-msb/internal/strict$
        host-launch:
          <<: *only-these
          files: ["**/internal/host/launch/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/program$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/remote$
            - github.com/msb-terraform/terraform-provider-msb/internal/host/wire$
        host-pod:
          <<: *only-these
          files: ["**/internal/host/pod/*.go", "!$test"]
          allow:
            - github.com/msb-terraform/terraform-provider-msb/internal/host$
            - github.com/msb-terraform/terraform-provider-msb/internal/hostfile$
            - github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec$
    revive:
      rules:
        - name: package-comments
  exclusions:
    presets:
      - std-error-handling
    rules:
      - {linters: [forbidigo], path-except: 'internal/(sandbox/(plan|spec|egress|secret|session|trust|volume)|msb/microvm|lexical|strict)/[^/]+\.go$'}
      - {linters: [forbidigo], path: '_test\.go$'}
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
