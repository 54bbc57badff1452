package image

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

const lastPlanLife = 14 * 24 * time.Hour

// lastPlan is a build that was planned and not yet applied. As Terraform applies, it plans again
// and does not tell the provider what it planned before, so only this can say what changed between.
type lastPlan struct {
	SourceHash string      `json:"source_hash"`
	Inputs     hash.Inputs `json:"inputs"`
}

func (lastPlan) FormatVersion() int { return 1 }

func (l lastPlan) Validate() error {
	if l.SourceHash == "" {
		return errors.New("it has no hash")
	}
	return nil
}

// ChangesSinceLastPlan explains how plan differs from the one last noted under key, if it does.
func (p *Pipeline) ChangesSinceLastPlan(key string, plan *Plan) []string {
	last, found, _ := hostfile.Load[lastPlan](p.lastPlanPath(key)) // losing it costs only the explanation
	if !found || last.SourceHash == plan.SourceHash {
		return nil
	}
	return p.Hasher.Explain(last.Inputs, plan.Inputs)
}

// NotePlan remembers plan under key.
func (p *Pipeline) NotePlan(ctx context.Context, key string, plan *Plan) {
	path := p.lastPlanPath(key)
	hostfile.Expire(filepath.Dir(path), lastPlanLife)
	if err := hostfile.Save(hostfile.OS{}, path, lastPlan{SourceHash: plan.SourceHash, Inputs: plan.Inputs}); err != nil {
		hclog.FromContext(ctx).Warn("cannot note the plan", "error", err)
	}
}

// ForgetPlan drops what was noted under key.
func (p *Pipeline) ForgetPlan(key string) { _ = hostfile.Remove(p.lastPlanPath(key)) }

func (p *Pipeline) lastPlanPath(key string) string {
	return filepath.Join(p.cacheDir, "plans", hostfile.Key(key)+".json")
}
