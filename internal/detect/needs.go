package detect

import (
	"cmp"
	"path"
	"regexp"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Download is a preset of the egress policy, with the file that shows the need for it.
type Download struct{ Preset, Because string }

var (
	composeFile   = lexical.Pattern(`^(docker-)?compose([.-][\w.-]+)?\.ya?ml$`)
	usesDocker    = lexical.Pattern(`(?i)testcontainers|ory/dockertest`)
	usesPuppeteer = lexical.Pattern(`(?m)"(node_modules/)?puppeteer" *:|^[ "']*puppeteer@`)

	// downloaders are the packages that fetch more than their registry has.
	downloaders = []struct {
		preset string
		mark   func() *regexp.Regexp
	}{
		{"playwright", lexical.Pattern(`"(@playwright/test|playwright)" *:|"(pytest-)?playwright[\[=>~"]`)},
		{"cypress", lexical.Pattern(`"cypress" *:`)},
		{"prisma", lexical.Pattern(`"prisma" *: *"`)},
	}
	// node-gyp fetches node's headers, and uv a Python that the image lacks.
	toolPresets = map[string]string{"node": "nodejs", "python": "pypi", "uv": "uv-python", "rust": "crates"}
)

// findNeeds looks for what the project uses beside its tools.
func (r *repository) findNeeds() {
	add := func(preset, because string) {
		if preset != "" && !slices.ContainsFunc(r.Downloads, func(d Download) bool { return d.Preset == preset }) {
			r.Downloads = append(r.Downloads, Download{preset, because})
		}
	}
	for _, tool := range r.Tools {
		add(toolPresets[tool.Name], tool.Because)
	}
	for _, file := range r.files {
		if composeFile().MatchString(path.Base(file)) {
			r.Docker = cmp.Or(r.Docker, file)
		}
	}
	for _, file := range slices.Concat(r.named("package.json", "pyproject.toml", "go.mod", "Cargo.toml"), r.lockfilesOf(spec.PipManager)) {
		text := r.text(file)
		if usesDocker().MatchString(text) {
			r.Docker = cmp.Or(r.Docker, file)
		}
		for _, downloader := range downloaders {
			if downloader.mark().MatchString(text) {
				add(downloader.preset, file)
			}
		}
	}
	for _, file := range r.named("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock") {
		if usesPuppeteer().MatchString(r.text(file)) {
			r.Puppeteer = cmp.Or(r.Puppeteer, file)
		}
	}
	if r.Docker != "" {
		add("docker-hub", r.Docker)
	}
}
