package recipe2llb

import (
	"context"
	"strings"
	"testing"

	"github.com/moby/buildkit/client/llb"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// plainSupply serves a recipe that copies no files.
type plainSupply struct{ Supply }

func (plainSupply) URL(file *recipe.Download) string { return file.URL }

func (plainSupply) PublicRoots(target string) llb.RunOption { return llb.AddSecret(target) }
func (plainSupply) Locate(strict.Path) llb.ConstraintsOpt   { return (*llb.SourceMap)(nil).Location(nil) }

func marshal(t *testing.T, canMerge bool) (head digest.Digest, merges int) {
	image, doc := spec.Parse("spec.yaml", strings.NewReader(`
env: {A: a, B: b, C: c}
tools: {node: {version: 1.0.0}, bun: {version: 1.0.0}}
prebake: {a: {dependencies: {a: 1.0.0, b: 1.0.0}}, b: {dependencies: {c: 1.0.0}}}
steps:
  - {download: "http://a.test/a", to: /a}
  - {download: "http://a.test/b", to: /b}
  - {run: x, env: {D: d, E: e}, secret_env: {F: f, G: g}, cache: [/c, /d]}`))
	require.Empty(t, doc.Problems)
	job := &Job{Recipe: recipe.New(image), Base: spec.Base{Digest: digest.FromString("")}}
	convert := &converter{job: job, base: llb.Image("base"), imageEnv: job.Recipe.Config.Environ(nil), canMerge: canMerge, supply: plainSupply{}}
	convert.build = func(context.Context, llb.State) (lister, error) { return nil, nil }
	root, err := convert.image(t.Context(), job.Recipe.Steps)
	require.NoError(t, err)
	definition, err := root.Marshal(t.Context())
	require.NoError(t, err)
	for _, data := range definition.Def {
		var op pb.Op
		require.NoError(t, op.UnmarshalVT(data))
		if op.GetMerge() != nil || op.GetDiff() != nil {
			merges++
		}
	}
	head, err = definition.Head()
	require.NoError(t, err)
	return head, merges
}

func TestTheSameSpecGivesTheSameLLB(t *testing.T) {
	first, _ := marshal(t, true)
	for range 20 {
		again, _ := marshal(t, true)
		require.Equal(t, first, again)
	}
}

func TestMergeIsUsedOnlyWhereTheBuilderHasIt(t *testing.T) {
	_, merges := marshal(t, true)
	require.Positive(t, merges)
	_, merges = marshal(t, false)
	require.Zero(t, merges)
}
