package pipeline_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// told is what a reviewer is told of an image. A pointer is nil for null and for unknown.
type told struct {
	Reference string
	Reason    *string `json:"rebuild_reason"`
	Pulled    *bool
}

// review saves a plan and reads it as a pull request's bot does. It then applies it with a cache
// of its own, as another runner has. unknown is the attributes that the plan left to the apply.
func (h *host) review() (planned, applied told, unknown string) {
	h.t.Helper()
	h.Run("plan", "-out=../saved")
	var plan struct {
		Changes []struct {
			Address string
			Change  struct {
				After   told
				Unknown map[string]json.RawMessage `json:"after_unknown"`
			}
		} `json:"resource_changes"`
	}
	require.NoError(h.t, json.Unmarshal([]byte(h.Try("show", "-json", "../saved").Stdout), &plan))
	require.Equal(h.t, "msb_image.agent", plan.Changes[0].Address)
	change := plan.Changes[0].Change
	maps.DeleteFunc(change.Unknown, func(_ string, whole json.RawMessage) bool { return string(whole) != "true" })

	own := h.Env
	h.Env = append(slices.Clip(own), "XDG_CACHE_HOME="+testenv.Dir(h.t))
	h.Run("apply", "../saved")
	h.Env = own
	require.NoError(h.t, json.Unmarshal([]byte(h.Output("told")), &applied))
	h.RequireEmptyPlan()
	return change.After, applied, strings.Join(slices.Sorted(maps.Keys(change.Unknown)), " ")
}

func TestASavedPlanTellsAReviewerWhatItDoes(t *testing.T) {
	t.Parallel()
	h, registry := newHost(t), testenv.NewRegistry(t)
	pushBase(t, registry.Host+"/base:1")
	for i := range 200 {
		h.Write(fmt.Sprintf("large/%d", i), "one")
	}
	h.Write("small", "one")
	h.spec("base: " + registry.Host + "/base:1\nsteps: [{copy: large, to: /large}, {copy: small, to: /}]")
	h.Write("told.tf", `output "told" { value = jsonencode({ for key in ["reference", "rebuild_reason", "pulled"] : key => msb_image.agent[key] }) }`)
	round := 0
	// "later" is a text that only the apply knows.
	image := func(attributes string) {
		round++
		h.Write("later.tf", fmt.Sprintf(`resource "terraform_data" "later" {
			input            = "a"
			triggers_replace = %d
		}`, round))
		h.image("base = %q\n%s", registry.Host+"/base:1", strings.ReplaceAll(attributes, "later", "terraform_data.later.output"))
	}

	image("")
	planned, first, unknown := h.review()
	require.Equal(t, told{Reference: first.Reference, Pulled: new(false)}, planned)
	require.Equal(t, "build_log digest holder owner", unknown)

	state := h.Read("terraform.tfstate")
	released := regexp.MustCompile(`(?m)^ *"(rebuild_reason|pulled)": .*\n`).ReplaceAllString(state, "")
	require.Equal(t, strings.Count(state, "\n")-2, strings.Count(released, "\n"))
	h.Write("terraform.tfstate", released)
	require.NotContains(t, h.Run("plan"), "msb_image.agent will be", "a state of 0.1.0 has neither attribute")
	image(`aliases = ["agent:${later}"]`)
	_, applied, _ := h.review()
	require.Equal(t, told{Reference: first.Reference, Pulled: new(false)}, applied)

	h.Write("large/7", "two")
	image(`labels = { a = "b" }`)
	require.Contains(t, h.Run("plan"), "large/7 changed")
	planned, second, unknown := h.review()
	require.Equal(t, second, planned)
	require.Equal(t, `labels.a added; steps[0].copy: the files of "large" changed (since `+first.Reference+")", *planned.Reason)
	require.Equal(t, "build_log digest", unknown)

	repository := fmt.Sprintf("%q", registry.Host+"/agent")
	image(`labels = { a = "b" }` + "\npush = { repository = " + repository + ", tags = [later] }")
	planned, _, unknown = h.review()
	require.Equal(t, second, planned)
	require.Equal(t, "repo_digest", unknown)

	h.Store.Run(t, "image", "rm", second.Reference)
	pulls := `labels = { a = "b" }` + "\npull_from = " + repository
	image(pulls)
	_, applied, unknown = h.review()
	require.Equal(t, told{Reference: second.Reference, Reason: new("the image is missing from msb, or was retagged"), Pulled: new(true)}, applied)
	require.Equal(t, "build_log digest pulled", unknown)

	image(`labels = { a = later == "a" ? "b" : "c" }`)
	_, unchanged, unknown := h.review()
	require.Equal(t, applied, unchanged, "a value that arrives late, and is the same")
	require.Equal(t, "build_log digest inputs pulled rebuild_reason reference source_hash", unknown)

	h.Write("small", "two")
	image(pulls)
	_, applied, _ = h.review()
	require.Equal(t, told{Reference: applied.Reference, Reason: new("small changed (since " + second.Reference + ")"), Pulled: new(false)}, applied)
}
