# Empty leaves the version to the program, which knows its tag or its commit.
VERSION ?=
BUILT = $(lastword $(shell ./terraform-provider-msb version))
# Terraform and OpenTofu both look here before they ask a registry.
MIRROR ?= $(HOME)/.terraform.d/plugins
INSTALLED = $(MIRROR)/registry.terraform.io/msb-terraform/msb
PLUGIN = $(INSTALLED)/$(BUILT)/$(shell go env GOOS)_$(shell go env GOARCH)/terraform-provider-msb_v$(BUILT)
# Where msbtf goes. Empty is ~/.local, or /usr/local for root.
PREFIX ?=
MODULES ?= dist/modules
TOOLS = $(CURDIR)/.tools/bin
SCHEMA = images/spec.schema.json
# The oldest Terraform does not report resource identities.
DOCS = PATH="$$(dirname "$$(realpath "$(TOOLS)/terraform-newest")"):$$PATH" CHECKPOINT_DISABLE=1 "$(TOOLS)/tfplugindocs" generate --provider-name msb
# As in a release. It also lets the linters, the tests and the frontend share one compilation.
export CGO_ENABLED = 0
# make lint runs go vet. Nothing is taken from Go's cache of results, which cannot see the programs that the tests run.
TEST = go test -vet=off -count=1
RACE = CGO_ENABLED=1 $(TEST) -short -race
ACCEPTANCE = internal/test/acceptance
# Go starts packages in the order given. With these first, short ones fill the end of the run.
SLOWEST = $(addprefix ./$(ACCEPTANCE)/,sandbox agent image pipeline) ./internal/test/model $(addprefix ./$(ACCEPTANCE)/,kubernetes survival hosts)

.PHONY: build plugin install frontend pod demo test test-release soak bench snapshot modules lint docs check-docs

# The version needs the commit, whatever GOFLAGS says. Go fails where git refuses the checkout.
build:
	go build -buildvcs=$(if $(shell git rev-parse HEAD 2>/dev/null),auto,false) -ldflags "-X main.version=$(VERSION)" -o terraform-provider-msb .

plugin: build
	@# Terraform cannot order the builds that share a number, so only the last of them may stay.
	@number=$(firstword $(subst +, ,$(BUILT))) && rm -rf "$(INSTALLED)/$${number:?}" "$(INSTALLED)/$$number"+dev*
	@mkdir -p "$$(dirname "$(PLUGIN)")"
	@cp terraform-provider-msb "$(PLUGIN).new" && mv "$(PLUGIN).new" "$(PLUGIN)"
	@echo "Installed $(PLUGIN)"

install: plugin
	@./terraform-provider-msb install --prefix "$(PREFIX)"

# make frontend IMAGE=ghcr.io/acme/msb-frontend:1
frontend:
	GOFLAGS=-trimpath go run ./images/frontend/publish $(IMAGE)

# make pod IMAGE=ghcr.io/acme/msb-pod:1, with ARCH=amd64 for one architecture, or BASE=IMAGE for another base than ubuntu:24.04
pod: build
	@ARCH="$(ARCH)" scripts/tools pod
	GOFLAGS=-trimpath go run ./images/pod/publish -msb .tools/pod-msb -version "$(BUILT)" $(if $(ARCH),-arch $(ARCH)) $(if $(BASE),-base $(BASE)) $(IMAGE)

demo:
	@scripts/demo

# make test TERRAFORM=tofu, or terraform-oldest or terraform-newest
export MSB_TEST_TERRAFORM = $(TERRAFORM)
test:
	@scripts/tools test
	go build ./...
	@# The other packages would compile BuildKit and Terraform's libraries once more, so make soak has them.
	$(RACE) $(addprefix ./internal/,caller claim host/... hostfile msb sandbox/... store/...)
	@# Two packages at a time, so that one works while the other waits. More would starve the emulated guests.
	$(TEST) -p 2 -timeout 60m $(SLOWEST) ./...

# Apart from make test, because it compiles every platform.
test-release:
	@scripts/tools test release
	go test -tags release -count=1 -timeout 60m ./internal/test/acceptance/release

snapshot: build
	@scripts/tools release
	VERSION=$(BUILT) scripts/snapshot

# The registry takes one module from each repository.
modules:
	@for module in $(notdir $(wildcard examples/modules/*)); do \
	  to="$(MODULES)/terraform-msb-$$module" && mkdir -p "$$to" && \
	  find "$$to" -mindepth 1 -maxdepth 1 ! -name .git -exec rm -rf {} + && \
	  git -C "examples/modules/$$module" ls-files -z | tar -c -C "examples/modules/$$module" --null -T - | tar -x -C "$$to" && \
	  cp LICENSE "$$to" && echo "$$to" || exit 1; \
	done

# Many more rounds of each seeded trial, every VM scenario on each msb, and fuzzing.
# Each part is a target too, such as soak-fuzz or soak-sandbox, so that a failure does not cost all the hours again.
SOAKED = $(addprefix soak-,$(sort $(shell grep -rlE --include='*.go' 'Soak|Rounds' $(ACCEPTANCE) | cut -d/ -f4)))
.PHONY: soak-tools soak-race soak-trials soak-fuzz $(SOAKED)
soak: soak-race soak-trials $(SOAKED) soak-fuzz

soak-tools:
	@scripts/tools test soak

soak-race: soak-tools
	$(RACE) ./...

soak-trials: soak-tools
	MSB_SOAK=1 $(TEST) -v -timeout 2h $$(go list ./... | grep -v $(ACCEPTANCE))

$(SOAKED): soak-%: soak-tools
	MSB_SOAK=1 $(TEST) -v -timeout 4h -run "^($$(scripts/long-tests))$$" ./$(ACCEPTANCE)/$*

soak-fuzz:
	@scripts/fuzz

# One part alone: make bench PART=Hash, or Plan, Lock, Limits, Fleet, SSH, Cluster, Start, Allow, Shell, Log, Monitor, Copy, Backup, Memory, Traffic or Image. ONCE=1 runs each slow build once.
bench:
	@scripts/tools test
	@go test -C internal/test/bench -tags bench -v -count=1 -timeout 2h -run 'Test/($(PART))' $(if $(ONCE),-once)

lint:
	@scripts/tools lint
	go vet ./...
	@# The cache holds findings under absolute paths, so one that two checkouts share reports files that are gone.
	GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache/$$(pwd -P | cksum | cut -d' ' -f1)" "$(TOOLS)/golangci-lint" run --timeout 20m
	git grep -lE '^#!/(usr/bin/env |bin/)(ba)?sh' -- ':!*.go' ':!*.md' ':!*.tmpl' ':!*/testdata/*' | xargs shellcheck
	"$(TOOLS)/terraform" fmt -check -recursive examples
	git ls-files '*workflows/*.yml' | xargs "$(TOOLS)/actionlint"
	go mod tidy -diff

docs:
	@scripts/tools docs
	$(DOCS)
	go run . schema >$(SCHEMA)

check-docs:
	@scripts/tools docs
	$(DOCS) --rendered-website-dir .tools/docs >/dev/null
	@diff -r docs .tools/docs || { echo "docs/ is out of date: run make docs"; exit 1; }
	@go run . schema | diff $(SCHEMA) - || { echo "$(SCHEMA) is out of date: run make docs"; exit 1; }
