package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

const layersLife = 3 * 365 * 24 * time.Hour

// Layers are what one build of a locked image gave, so that a later build of the same hash can be compared with it.
type Layers struct {
	SourceHash string `json:"source_hash"`
	// Sums are the first digits of each layer's checksum before compression.
	Sums []string `json:"sums"`
}

// FormatVersion makes Layers a record.
func (Layers) FormatVersion() int { return 1 }

// Validate makes Layers a record.
func (l Layers) Validate() error {
	if l.SourceHash == "" {
		return errors.New("it has no hash")
	}
	return nil
}

// compareLayers holds a locked image against its last build, which the caller's state or else this machine's cache knows.
func (a *applier) compareLayers(ctx context.Context, jobs []*recipe2llb.Job) {
	if !a.plan.Locked {
		return
	}
	dir := filepath.Join(a.cacheDir, "layers")
	hostfile.Expire(dir, layersLife)
	for _, job := range jobs {
		if err := a.comparePlatform(ctx, job, filepath.Join(dir, job.SourceHash+".json")); err != nil {
			a.notef("cannot compare the image with its last build, or note it for the next: %v", err)
		}
	}
}

func (a *applier) comparePlatform(ctx context.Context, job *recipe2llb.Job, record string) error {
	own, err := a.image.Platform(ctx, job.Recipe.Platform)
	if err != nil {
		return err
	}
	contents, err := own.Contents(ctx)
	if err != nil {
		return err
	}
	var config ocispec.Image
	_ = json.Unmarshal(contents.Config, &config) // Contents has read it.
	earlier, now := a.target.Earlier, Layers{SourceHash: job.SourceHash}
	for _, sum := range config.RootFS.DiffIDs {
		now.Sums = append(now.Sums, fmt.Sprintf("%.*s", spec.TagDigits, strings.TrimPrefix(sum.String(), "sha256:")))
	}
	if earlier.SourceHash != job.SourceHash {
		earlier, _, _ = hostfile.Load[Layers](record) // Losing it costs only the comparison.
	}
	if steps := changedSteps(config.History, earlier.Sums, now.Sums, job.Recipe.Steps); steps != nil {
		a.result.Unrepeated = append(a.result.Unrepeated, fmt.Sprintf("The last build for %s had the same lock and sources, and another digest. These wrote other bytes:\n\n  %s\n\n"+
			"A step that fetches something unpinned, or writes a time or a random value, does that. `msbtf diff` shows the files of two builds that differ.",
			job.Recipe.Platform, strings.Join(steps, "\n  ")))
	}
	if job == a.plan.Job {
		a.result.Layers = now
	}
	return hostfile.Save(hostfile.OS{}, record, now)
}

// changedSteps names the step of each layer that is new. The history ends in an entry for each of own.
func changedSteps(history []ocispec.History, before, after []string, own []recipe.Step) (steps []string) {
	layer := 0
	for i, entry := range history {
		if entry.EmptyLayer || before == nil || layer >= len(after) {
			continue
		}
		switch layer++; {
		case slices.Contains(before, after[layer-1]):
		case i >= len(history)-len(own):
			step := own[i-len(history)+len(own)]
			steps = append(steps, fmt.Sprintf("%s: the step %q", step.Origin, step.Name))
		default:
			// The rest of an instruction has the values of its arguments, which may be sensitive.
			instruction, _, _ := strings.Cut(entry.CreatedBy, " ")
			steps = append(steps, fmt.Sprintf("base: the %.12s that makes layer %d", instruction, layer))
		}
	}
	return steps
}
