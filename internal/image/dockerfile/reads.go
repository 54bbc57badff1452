package dockerfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// contextReads lists what the copies and the mounts of a definition take from its context.
func contextReads(definition *llb.Definition) ([]recipe.Read, error) {
	var reads []recipe.Read
	var contextOp string
	// An operation comes after its inputs.
	for _, data := range definition.Def {
		var op pb.Op
		if err := op.UnmarshalVT(data); err != nil {
			return nil, err
		}
		if strings.HasPrefix(op.GetSource().GetIdentifier(), "local://") {
			contextOp = digest.FromBytes(data).String()
		}
		isContext := func(input int64) bool {
			return input >= 0 && int(input) < len(op.Inputs) && op.Inputs[input].Digest == contextOp
		}
		for _, action := range op.GetFile().GetActions() {
			copied := action.GetCopy()
			if made := cmp.Or(copied.GetDest(), action.GetMkdir().GetPath(), action.GetMkfile().GetPath()); spec.HasWhiteout(made) {
				return nil, fmt.Errorf("%q %s: choose another name", made, spec.IsWhiteout)
			}
			if copied != nil && isContext(action.SecondaryInput) {
				reads = append(reads, recipe.Read{Path: spec.RelativePath(copied.Src), Wildcards: copied.AllowWildcard, Include: copied.IncludePatterns, Exclude: copied.ExcludePatterns})
			}
		}
		for _, mount := range op.GetExec().GetMounts() {
			if isContext(mount.Input) {
				reads = append(reads, recipe.Read{Path: spec.RelativePath(mount.Selector)})
			}
		}
	}
	return reads, nil
}

func cachesOutputs(definition *llb.Definition) bool {
	return slices.ContainsFunc(definition.Def, func(data []byte) bool {
		var op pb.Op
		return op.UnmarshalVT(data) == nil && slices.ContainsFunc(op.GetExec().GetMounts(), func(mount *pb.Mount) bool {
			return mount.MountType == pb.MountType_CACHE && recipe.HoldsOutputs(mount.Dest)
		})
	})
}
