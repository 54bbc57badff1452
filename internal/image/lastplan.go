package image

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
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

// NotePlan remembers change under key, while it leaves something to build or push. If this is the
// second look at a plan that is being applied, it returns what has changed since the first.
func (m *Manager) NotePlan(ctx context.Context, key string, change *Change) (stale []string) {
	path, plan, next := m.lastPlanPath(key), change.plan, change.Next
	last, found, _ := hostfile.Load[lastPlan](path) // losing it costs only the explanation
	// An apply refreshes nothing, so a process that has refreshed the image is making a new plan.
	if _, newPlan := m.refreshedAt(change.Prior.Reference); found && !newPlan && last.SourceHash != plan.SourceHash {
		stale = m.Hasher.Explain(last.Inputs, plan.Inputs)
	}
	if pending := (next.Registers && next.Digest == "") || (next.RepoTag != "" && next.RepoDigest == ""); !pending {
		m.ForgetPlan(key)
		return stale
	}
	hostfile.Expire(filepath.Dir(path), lastPlanLife)
	if err := hostfile.Save(hostfile.OS{}, path, lastPlan{SourceHash: plan.SourceHash, Inputs: plan.Inputs}); err != nil {
		hclog.FromContext(ctx).Warn("cannot note the plan", "error", err)
	}
	return stale
}

// ForgetPlan drops what was noted under key.
func (m *Manager) ForgetPlan(key string) { _ = hostfile.Remove(m.lastPlanPath(key)) }

func (m *Manager) lastPlanPath(key string) string {
	return filepath.Join(m.cacheDir, "plans", lexical.Key(key)+".json")
}
