package image

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// State is what a caller keeps of an image between runs. It is zero before the first apply.
type State struct {
	Name, Reference, SourceHash string
	// BaseName is empty and Inputs is nil after an import, because an image does not hold them.
	BaseName   string
	BaseDigest digest.Digest
	Inputs     hash.Inputs

	// Registers says that the image belongs in msb. Digest is empty while msb lacks it.
	Registers bool
	Digest    string
	Aliases   []string

	// RepoDigest is empty until the image has been pushed to RepoTag.
	RepoTag, RepoDigest string
}

func (s State) base() ResolvedBase {
	return ResolvedBase{Name: s.BaseName, Digest: s.BaseDigest, Images: s.Inputs.Images()}
}

// Refresh drops from state the digest and the aliases that msb no longer agrees with. The rest
// stays, so that an image that has drifted is built again on the same base.
func (m *Manager) Refresh(ctx context.Context, state State) (State, error) {
	if m.refreshed.Store(state.Reference, hostfile.Now()); !state.Registers {
		return state, nil
	}
	digests, err := m.host.Images.Digests(ctx)
	if err != nil {
		return state, err
	}
	drifted := func(reference string) bool { return digests[reference] == "" || digests[reference] != state.Digest }
	state.Aliases = slices.DeleteFunc(slices.Clone(state.Aliases), drifted)
	if drifted(state.Reference) {
		state.Digest = ""
	}
	return state, nil
}

// refreshedAt is when this process last began to refresh an image.
func (m *Manager) refreshedAt(reference string) (begun hostfile.Moment, found bool) {
	stored, _ := m.refreshed.Load(reference)
	begun, found = stored.(hostfile.Moment)
	return begun, found
}

// Imported is the state that an image's labels give. Its spec cannot be recovered.
func Imported(image microvm.Image) (State, error) {
	reference, labels := image.Reference, image.Config.Labels
	name, sourceHash := reference[:max(strings.LastIndex(reference, ":"), 0)], labels[hash.SourceHashLabel]
	switch {
	case len(sourceHash) < spec.TagDigits:
		return State{}, fmt.Errorf("this provider did not build %q. Read it with the data source msb_image", reference)
	case spec.Reference(name, sourceHash) != reference:
		return State{}, fmt.Errorf("%q is an alias. Import the image by its own reference, which ends in :%.12s", reference, sourceHash)
	}
	return State{
		Name: name, Reference: reference, SourceHash: sourceHash, BaseDigest: digest.Digest(labels[hash.BaseDigestLabel]),
		Registers: true, Digest: image.Digest,
	}, nil
}
