package scaffold

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/detect"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// The names of the image's contexts.
const (
	appContext       = "app"
	containerContext = "devcontainer"
)

// chooseImage takes each set against which check has nothing.
func (c *Config) chooseImage(check func(lockfile string) error) {
	c.image = spec.Image{
		Base: c.options.Base, LockFile: LockFile, Contexts: map[string]string{appContext: c.repositoryPath()},
		Packages: slices.Concat([]string{"build-essential", "curl"}, c.project.Packages), Tools: spec.Tools{}, Prebake: map[string]spec.Prebake{},
		Env: map[string]string{},
	}
	c.chooseBase()
	c.chooseTools()
	c.chooseSets(check)
	if c.has("node") && !c.has("python") {
		c.image.Packages = append(c.image.Packages, "python3") // for node-gyp
	}
	if c.project.Puppeteer != "" {
		// The whole install would else fail, because no preset opens a bucket.
		c.image.Env["PUPPETEER_SKIP_DOWNLOAD"] = "true"
		c.Omitted = append(c.Omitted, c.project.Puppeteer+" has Puppeteer, whose browser is not downloaded. For tests that need one, install it in a run step.")
	}
	if c.options.Agent == "opencode" {
		c.image.Packages = append(c.image.Packages, "git")
	}
	slices.Sort(c.image.Packages)
}

// repositoryPath is relative for a configuration inside the repository, so that it holds in every checkout.
func (c *Config) repositoryPath() string {
	if below, err := filepath.Rel(c.top, c.dir); err == nil && filepath.IsLocal(below) {
		up, _ := filepath.Rel(c.dir, c.top)
		return up
	}
	return hostfile.Abbreviate(c.top)
}

func (c *Config) has(tool string) bool {
	_, has := c.image.Tools[tool]
	return has
}

func (c *Config) chooseBase() {
	container := c.project.Container
	switch {
	case container.Image+container.Dockerfile == "":
		return
	case c.options.Base != "":
		c.Omitted = append(c.Omitted, container.File+": its image is not carried over, because --base replaces it.")
		return
	case container.Image != "":
		c.image.Base = container.Image
	default:
		c.image.Base, c.image.Dockerfile = "dockerfile://"+container.Dockerfile, container.Build
		if c.image.Dockerfile.From = appContext; container.Context != "." {
			c.image.Dockerfile.From, c.image.Contexts[containerContext] = containerContext, path.Join(c.repositoryPath(), container.Context)
		}
	}
	c.chose(container.File, "the base %s", c.image.Base)
	// Such a base often has a toolchain of its own, early in PATH.
	c.image.Env["PATH"] = "/usr/local/bin:$PATH"
}

func (c *Config) chooseTools() {
	if c.options.Agent == "opencode" {
		c.image.OpenCode = &spec.OpenCode{Version: "latest"}
	} else {
		c.image.Tools[c.options.Agent] = spec.ToolOptions{Version: "latest"}
	}
	c.chose("--agent", "%s, with its key from %s", c.options.Agent, Agents[c.options.Agent].Variable)
	for _, tool := range c.project.Tools {
		if tool.VersionFile == "" {
			c.addTool(tool.Name, spec.ToolOptions{Version: tool.Range.Text})
			c.chose(tool.Because+", and no file names a release", "%s %s", tool.Name, tool.Range.Text)
		} else {
			c.addTool(tool.Name, spec.ToolOptions{VersionFile: tool.VersionFile, From: appContext})
			c.chose(tool.VersionFile, "%s %s", tool.Name, tool.Range.Text)
		}
	}
	if c.options.Agent == "gemini" && !c.has("node") {
		c.addTool("node", spec.ToolOptions{Version: "lts/*"})
	}
	if c.has("go") && c.image.Env["PATH"] != "" {
		c.image.Env["GOROOT"] = "" // The base's would be that of its own Go.
	}
	if c.project.Docker != "" {
		c.image.Tools["docker"] = spec.ToolOptions{}
		c.chose(c.project.Docker, "Docker")
	}
}

func (c *Config) addTool(name string, options spec.ToolOptions) {
	if spec.ToolNamed(name).Conda != nil && c.options.CondaForge != "" {
		if options.Source = spec.SourceCondaForge; c.options.CondaForge != recipe.CondaForge {
			options.Mirror = c.options.CondaForge
		}
	}
	c.image.Tools[name] = options
}

func (c *Config) chooseSets(check func(lockfile string) error) {
	c.held = map[string]detect.Set{}
	for _, set := range c.project.Sets {
		switch name, err := c.setName(set), check(set.Lockfile); {
		case err != nil:
			c.Omitted = append(c.Omitted, fmt.Sprintf("%s is not prebaked: %v.", set.Lockfile, err))
		case len(c.image.Prebake) == spec.MaxSets:
			c.Omitted = append(c.Omitted, fmt.Sprintf("%s is not prebaked, because an image has at most %d sets.", set.Lockfile, spec.MaxSets))
		case set.Held != "":
			c.held[name] = set
			c.Omitted = append(c.Omitted, fmt.Sprintf("%s is a comment in prebake, because %s.", set.Lockfile, set.Held))
		default:
			c.image.Prebake[name] = spec.Prebake{Lockfile: set.Lockfile, From: appContext}
			c.chose(set.Lockfile, "%s's packages, prebaked", set.Manager)
		}
	}
}

var notInName = lexical.Pattern(`[^a-z0-9]+`)

// setName is that of the project's directory, and at the top that of its manager.
func (c *Config) setName(set detect.Set) string {
	dir := strings.Trim(notInName().ReplaceAllString(strings.ToLower(path.Dir(set.Lockfile)), "-"), "-0123456789")
	base := set.Manager
	if dir != "" && dir != spec.OpenCodeSet {
		base = fmt.Sprintf("%.50s", dir)
	}
	for n, name := 2, base; ; n, name = n+1, fmt.Sprintf("%s-%d", base, n) {
		if c.image.Prebake[name].Lockfile == "" && c.held[name].Lockfile == "" {
			return name
		}
	}
}
