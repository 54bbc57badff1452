package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/builder"
	"github.com/msb-terraform/terraform-provider-msb/internal/frontend"
	"github.com/msb-terraform/terraform-provider-msb/internal/imagestore"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
)

// Target is where an image goes.
type Target struct {
	Name    string
	Aliases []string
	Claim   imagestore.Claim
}

// Apply gives msb the planned image, and returns its digest. It builds only if msb lacks it.
func (p *Pipeline) Apply(ctx context.Context, plan *Plan, target Target) (string, error) {
	reference := spec.Reference(target.Name, plan.SourceHash)
	log := &buildLog{path: p.LogPath(reference)}
	defer log.close()
	var connection *builder.Builder
	defer func() {
		if connection != nil {
			connection.Close()
		}
	}()

	digest, err := p.Store.Publish(ctx, imagestore.Request{
		Claim: target.Claim, Reference: reference, Aliases: target.Aliases, Log: log,
		Build: func(ctx context.Context) (imagestore.Built, error) {
			secrets, err := plan.source.secretValues()
			if err != nil {
				return nil, err
			}
			if err := log.open(); err != nil {
				return nil, err
			}
			if connection, err = p.Finder.Connect(ctx); err != nil {
				return nil, err
			}
			_, _ = fmt.Fprintf(log, "building %s on %s\n", reference, connection.Address)
			built, err := connection.Build(ctx, &plan.Job, secrets, log)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			// An edit is the likelier cause of a failure too.
			if edited := p.checkUnchanged(ctx, plan); edited != nil {
				return nil, edited
			}
			return built, err
		},
	})
	if err != nil {
		_, _ = fmt.Fprintf(log, "error: %v\n", err)
	}
	if step, ok := errors.AsType[*frontend.StepError](err); ok {
		return "", plan.source.at(step.Origin, fmt.Sprintf("%v\n\nThe whole log: %s", step, log.path))
	}
	return digest, err
}

func (p *Pipeline) checkUnchanged(ctx context.Context, plan *Plan) error {
	now, err := p.Plan(ctx, plan.source, plan.Resolved)
	switch {
	case err != nil:
		return fmt.Errorf("the inputs changed during the build, so nothing was registered. Plan and apply again.\n\n%s", err.Error())
	case now.SourceHash != plan.SourceHash:
		return fmt.Errorf("the inputs changed during the build (%s), so nothing was registered. Plan and apply again",
			strings.Join(p.Hasher.Explain(plan.Inputs, now.Inputs), "; "))
	}
	return nil
}
