VERSION ?= 0.1.0
# Terraform and OpenTofu both look here before they ask a registry.
MIRROR ?= $(HOME)/.terraform.d/plugins
PLUGIN = $(MIRROR)/registry.terraform.io/msb-terraform/msb/$(VERSION)/$(shell go env GOOS)_$(shell go env GOARCH)/terraform-provider-msb_v$(VERSION)
TOOLS = $(CURDIR)/.tools/bin
SCHEMA = images/spec.schema.json
DOCS = PATH="$(TOOLS):$$PATH" CHECKPOINT_DISABLE=1 "$(TOOLS)/tfplugindocs" generate --provider-name msb

.PHONY: build install frontend demo test soak bench lint docs check-docs

build:
	CGO_ENABLED=0 go build -ldflags "-X main.version=$(VERSION)" -o terraform-provider-msb .

install: build
	@mkdir -p "$(dir $(PLUGIN))"
	@cp terraform-provider-msb "$(PLUGIN).new" && mv "$(PLUGIN).new" "$(PLUGIN)"
	@echo "Installed $(PLUGIN)"

# make frontend IMAGE=ghcr.io/acme/msb-frontend:1
frontend:
	go run ./images/frontend/publish $(IMAGE)

demo:
	@scripts/demo

test:
	@scripts/tools test
	go build ./...
	@# One package at a time, because each fills the processors by itself.
	go test -p 1 -timeout 60m ./...

# Many more rounds of each seeded trial, every VM scenario on each msb, and fuzzing.
soak:
	@scripts/tools test
	MSB_SOAK=1 go test -v -p 1 -timeout 4h ./...
	@scripts/fuzz

# One part alone: make bench PART=Hash, or Plan, Shell, Memory or Image. ONCE=1 runs each slow build once.
bench:
	@scripts/tools test
	@go test -C internal/bench -tags bench -timeout 2h -run 'Test/$(PART)' $(if $(ONCE),-once)

lint:
	@scripts/tools lint
	go vet ./...
	"$(TOOLS)/golangci-lint" run --timeout 20m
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
