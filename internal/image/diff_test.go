package image

import (
	"testing"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var (
	agent       = Desired{Name: "agent"}
	builtDigest = digest.FromString("built").String()
)

func (h *checkout) diff(prior State, desired Desired) *Change {
	change, err := h.Diff(h.t.Context(), h.source(), prior, desired)
	require.NoError(h.t, err)
	return change
}

// applied is the state after a first apply.
func (h *checkout) applied(desired Desired) State {
	state := h.diff(State{}, desired).Next
	state.Digest = builtDigest
	for _, reference := range append([]string{state.Reference}, state.Aliases...) {
		h.fake.Tag(reference, builtDigest)
	}
	return state
}

func TestAFirstPlanKnowsAllButTheDigestOnAnyHost(t *testing.T) {
	h, other := newHost(t), newHost(t)
	change := h.diff(State{}, agent)
	require.True(t, change.Registers)
	require.Regexp(t, `^agent:[0-9a-f]{12}$`, change.Next.Reference)
	require.Empty(t, change.Next.Digest)
	require.Empty(t, h.RebuildReasons(t.Context(), change))
	require.Equal(t, change.Next, other.diff(State{}, agent).Next)
}

func TestNothingChangedIsNoChange(t *testing.T) {
	h, desired := newHost(t), Desired{Name: "agent", Aliases: []string{"agent:latest"}}
	prior := h.applied(desired)
	prior.Inputs["an input of another version"] = "kept"
	change := h.diff(prior, desired)
	require.Equal(t, prior, change.Next)
	require.False(t, change.Builds())
	require.Empty(t, h.RebuildReasons(t.Context(), change))
}

func TestAPlanSaysWhyItRebuilds(t *testing.T) {
	for reason, edit := range map[string]func(*checkout, *State, *Desired){
		"hello.txt changed":      func(h *checkout, _ *State, _ *Desired) { h.write("hello.txt", "two") },
		"name: agent -> renamed": func(_ *checkout, _ *State, desired *Desired) { desired.Name = "renamed" },
		"was retagged": func(h *checkout, prior *State, _ *Desired) {
			h.fake.Tag(prior.Reference, digest.FromString("theirs").String())
		},
		"which has it again": func(h *checkout, prior *State, _ *Desired) {
			require.NoError(t, h.host.Images.Adopt(t.Context(), host.Ref{Name: prior.Reference, Claim: claim.Claim{Owner: "me", Holder: "a"}, Adopt: prior.Digest}, nil))
			prior.Digest = ""
		},
		"is missing from msb": func(h *checkout, prior *State, _ *Desired) {
			require.NoError(t, h.fake.Client.Images.Remove(t.Context(), prior.Reference))
		},
		"the imported image was built from other inputs": func(h *checkout, prior *State, _ *Desired) {
			prior.BaseName, prior.Inputs = "", nil
			h.write("hello.txt", "two")
		},
	} {
		h, desired := newHost(t), agent
		prior := h.applied(desired)
		edit(h, &prior, &desired)
		prior, err := h.Refresh(t.Context(), prior)
		require.NoError(t, err)
		change := h.diff(prior, desired)
		require.True(t, change.Registers, reason)
		require.Empty(t, change.Next.Digest, reason)
		reasons := h.RebuildReasons(t.Context(), change)
		require.Len(t, reasons, 1, reason)
		require.Contains(t, reasons[0], reason)
	}
}

func TestAnAliasThatMovedIsSetAgainWithNoRebuild(t *testing.T) {
	h, desired := newHost(t), Desired{Name: "agent", Aliases: []string{"agent:kept", "agent:moved"}}
	prior := h.applied(desired)
	h.fake.Tag("agent:moved", digest.FromString("theirs").String())
	prior, err := h.Refresh(t.Context(), prior)
	require.NoError(t, err)
	require.Equal(t, builtDigest, prior.Digest)
	change := h.diff(prior, desired)
	require.Equal(t, []string{"agent:moved"}, change.AddedAliases)
	require.False(t, change.Builds())
	require.Empty(t, change.Next.Digest, "it may still take a build")
	require.Empty(t, h.diff(prior, Desired{Name: "agent", AliasesUnknown: true}).Next.Digest)
	require.Equal(t, builtDigest, h.diff(prior, agent).Next.Digest)
}

func TestAFailureOfMsbIsNoDrift(t *testing.T) {
	h := newHost(t)
	prior := h.applied(agent)
	h.fake.Refuse("images")
	_, err := h.Refresh(t.Context(), prior)
	require.ErrorContains(t, err, "msb images")
	prior.Registers = false
	_, err = h.Refresh(t.Context(), prior)
	require.NoError(t, err, "an image that is only pushed needs no msb")
}

func TestWhatWasPushedIsTakenToBeThere(t *testing.T) {
	h := newHost(t)
	h.delivery = spec.Delivery{Register: new(false), Push: &spec.Push{Repository: "registry.test/agent"}}
	prior := h.diff(State{}, agent).Next
	require.Equal(t, spec.Reference("registry.test/agent", prior.SourceHash), prior.RepoTag)
	prior.RepoDigest = "registry.test/agent@" + builtDigest
	require.Equal(t, prior, h.diff(prior, agent).Next)
	require.Empty(t, h.diff(prior, Desired{Name: "agent", PushChanged: true}).Next.RepoDigest)
	h.write("hello.txt", "two")
	change := h.diff(prior, agent)
	require.Empty(t, change.Next.RepoDigest)
	require.False(t, change.Registers)
}

func TestABasesTagIsResolvedOnceUnlessItIsFollowed(t *testing.T) {
	h, registry := newHost(t), testenv.NewRegistry(t)
	tag := registry.Host + "/base:v1"
	h.write("spec.yaml", "base: "+tag)
	push(t, tag, nil)
	prior := h.applied(agent)
	moved := push(t, tag, map[string]string{"moved": "yes"})
	require.Equal(t, moved, h.diff(prior, Desired{Name: "agent", FollowBaseTag: true}).Next.BaseDigest.String())
	registry.Close()
	require.Equal(t, prior, h.diff(prior, agent).Next)

	found := microvm.Image{Reference: prior.Reference, Digest: builtDigest}
	found.Config.Labels = map[string]string{hash.SourceHashLabel: prior.SourceHash, hash.BaseDigestLabel: prior.BaseDigest.String()}
	imported, err := Imported(found)
	require.NoError(t, err)
	require.Equal(t, prior, h.diff(imported, agent).Next)
	found.Reference = "agent:latest"
	_, err = Imported(found)
	require.ErrorContains(t, err, "is an alias")
	_, err = Imported(microvm.Image{Reference: "theirs:v1"})
	require.ErrorContains(t, err, "did not build")
}

func TestAnEditAfterThePlanIsNamedAndNotBuilt(t *testing.T) {
	h := newHost(t)
	planned := h.diff(State{}, agent)
	require.Empty(t, h.NotePlan(t.Context(), "key", planned))
	_, err := h.Replan(t.Context(), h.source(), planned.Next)
	require.NoError(t, err)

	h.write("hello.txt", "two")
	h.restart(h.CacheDir())
	require.Equal(t, []string{"hello.txt changed"}, h.NotePlan(t.Context(), "key", h.diff(State{}, agent)))
	_, err = h.Replan(t.Context(), h.source(), planned.Next)
	require.ErrorContains(t, err, "hello.txt changed")

	// A new plan refreshes first, and is not stale whatever an earlier one said.
	h.write("hello.txt", "three")
	prior, err := h.Refresh(t.Context(), h.applied(agent))
	require.NoError(t, err)
	require.Empty(t, h.NotePlan(t.Context(), "key", h.diff(prior, agent)))
	require.NoFileExists(t, h.lastPlanPath("key"), "nothing is left to apply")
}
