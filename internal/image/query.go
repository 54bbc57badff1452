package image

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/images"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Registry is a server that a package manager fetches from.
type Registry struct {
	Manager string `json:"manager"`
	// URL has no login and no path, either of which may be a secret.
	URL string `json:"url"`
}

var (
	managerName = lexical.Pattern(`^[a-z]{1,12}$`)
	anyURL      = lexical.Pattern(`https?://[^\s"'\\]+`)
)

// Registries asks the package managers of an image in msb.
func (m *Manager) Registries(ctx context.Context, reference string) ([]Registry, error) {
	answer, err := m.query(ctx, reference, images.Script("query/registries.sh"))
	return parseRegistries(answer), err
}

// ToolRegistries asks the package managers of a source's base and tools, and builds nothing else of it.
func (m *Manager) ToolRegistries(ctx context.Context, source *Source, console *builder.Console) (found []Registry, err error) {
	plan, err := m.Plan(ctx, source, ResolvedBase{})
	if err != nil {
		return nil, err
	}
	err = m.Ask(ctx, source, plan.Job, console, func(ask recipe2llb.Asker) error {
		answer, err := ask(plan.Recipe.AskRegistries())
		found = parseRegistries(string(answer))
		return err
	})
	return found, err
}

func parseRegistries(answer string) (found []Registry) {
	for line := range strings.Lines(answer) {
		manager, rest, _ := strings.Cut(line, " ")
		for _, text := range anyURL().FindAllString(rest, -1) {
			parsed, err := url.Parse(text)
			if err != nil || !managerName().MatchString(manager) {
				continue
			}
			if registry := (Registry{manager, (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host}).String()}); !slices.Contains(found, registry) {
				found = append(found, registry)
			}
		}
	}
	return found
}

// query runs a script in a container of an image in msb, which needs no KVM.
func (m *Manager) query(ctx context.Context, reference, script string) (string, error) {
	reference, err := m.complete(ctx, reference)
	if err == nil {
		_, err = m.host.Images.Lookup(ctx, reference)
	}
	if err != nil {
		return "", err
	}
	connection, err := m.Finder.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	dir, remove, err := m.scratchDir(ctx)
	if err != nil {
		return "", err
	}
	defer remove()
	saved, err := m.bases.Save(ctx, spec.Base{Kind: spec.FromMsb, Location: reference}, dir)
	if err != nil {
		return "", err
	}
	answer, err := connection.Query(ctx, saved, spec.Image{}.WithDefaults().Platform, script)
	if err != nil {
		return "", fmt.Errorf("BuildKit at %s cannot run a command in %s: %w", connection.Address, reference, err)
	}
	return string(answer), nil
}

// Ask lets use run commands on a job's base and read their answers. A command that fails is put
// at its step of source. console may be nil.
func (m *Manager) Ask(ctx context.Context, source *Source, job *recipe2llb.Job, console *builder.Console, use func(recipe2llb.Asker) error) (err error) {
	request := builder.Request{Jobs: []*recipe2llb.Job{job}, Base: job.Base}
	if console != nil {
		request.Consoles = []builder.Console{*console}
	}
	if request.Secrets, err = source.secretValues(); err != nil {
		return err
	}
	connection, err := m.Finder.Connect(ctx)
	if err != nil {
		return err
	}
	defer connection.Close()
	if job.Base.Kind == spec.FromMsb {
		dir, remove, err := m.scratchDir(ctx)
		if err != nil {
			return err
		}
		defer remove()
		if request.Base, request.FillBase, err = m.bases.Outline(ctx, job.Base, dir); err != nil {
			return source.at("base", err.Error())
		}
	}
	err = connection.Ask(ctx, request, use)
	if step, ok := errors.AsType[*recipe2llb.StepError](err); ok {
		return source.at(step.Origin, step.Error())
	}
	return err
}

func (m *Manager) scratchDir(ctx context.Context) (dir string, remove func(), err error) {
	if dir, remove, err = hostfile.Scratch(ctx, filepath.Join(m.cacheDir, "scratch")); err != nil {
		err = fmt.Errorf("cannot make a temporary directory (%w): set the provider's cache_dir, or XDG_CACHE_HOME, to a writable one", err)
	}
	return dir, remove, err
}
