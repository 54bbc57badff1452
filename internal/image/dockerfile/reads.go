package dockerfile

import (
	"cmp"
	"path"
	"strings"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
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
			if action.GetCopy() != nil && isContext(action.SecondaryInput) {
				reads = append(reads, readOfCopy(action.GetCopy()))
			}
		}
		for _, mount := range op.GetExec().GetMounts() {
			if isContext(mount.Input) {
				reads = append(reads, recipe.Read{Path: relative(mount.Selector)})
			}
		}
	}
	return reads, nil
}

func readOfCopy(action *pb.FileActionCopy) recipe.Read {
	read := recipe.Read{Path: relative(action.Src), MayMiss: action.AllowEmptyWildcard}
	if len(action.IncludePatterns) > 0 {
		read.Exclude = []string{"**"}
	}
	for _, pattern := range action.IncludePatterns {
		read.Exclude = append(read.Exclude, "!"+pattern)
	}
	read.Exclude = append(read.Exclude, action.ExcludePatterns...)
	return read
}

func relative(p string) string { return cmp.Or(path.Join("/", p)[1:], ".") }
