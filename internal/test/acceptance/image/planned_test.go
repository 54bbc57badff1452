package image_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// nextJob is a runner with a directory, a home, a cache and a store of its own, that gets m's files.
func (m *module) nextJob() *module {
	next := newModule(m.t)
	next.Env = append(next.Env, "HOME="+testenv.Dir(m.t))
	require.NoError(m.t, os.Remove(next.Path("versions.tf")))
	require.NoError(m.t, os.CopyFS(next.Dir, os.DirFS(m.Dir)))
	return next
}

func TestASavedPlanAppliesOnAnotherRunner(t *testing.T) {
	t.Parallel()
	const image = "base = \"rootfs://%s\"\nsudo = false\nsteps = [{ copy = \"hello.txt\", to = \"/\" }]\nkeep_on_destroy = %t"
	planner := newModule(t)
	planner.Write("provider.tf", `provider "msb" { owner = "ci" }`)
	planner.Write("hello.txt", "hello")
	planner.image(image, testenv.SlimBase(t), false)
	planner.Run("plan", "-out=saved")

	builder := planner.nextJob()
	builder.Run("apply", "saved")
	reference, digest := builder.Output("reference"), builder.Output("digest")
	require.Equal(t, map[string]string{reference: digest}, builder.Store.Images(t))
	require.Contains(t, builder.buildLog(), "registered "+reference)

	// This plan keeps the digest, which a build on another runner would not give.
	builder.image(image, testenv.SlimBase(t), true)
	builder.Run("plan", "-out=saved")
	empty := builder.nextJob()
	empty.Env = append(empty.Env, "BUILDKIT_HOST=unix://"+empty.Path("no-builder.sock"))
	empty.Run("apply", "saved")
	require.Equal(t, digest, empty.Output("digest"))
	require.Contains(t, empty.Run("plan"), "the image is missing from msb")
}

func TestIgnoreChangesHoldsForEveryAttribute(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Write("hello.txt", "one")
	m.Write("other/sandbox.yaml", "packages: [jq]")
	write := func(attributes, ignored string) {
		m.Write("main.tf", fmt.Sprintf(`resource "msb_image" "agent" {
			%s
			build_secrets_wo = { token = "not-a-real-token" }
			lifecycle { ignore_changes = %s }
		}
		output "reference" { value = msb_image.agent.reference }`, attributes, ignored))
	}
	original := fmt.Sprintf(`name = "agent"
		base  = "rootfs://%s"
		sudo  = false
		env   = { STAGE = "planned" }
		steps = [{ copy = "hello.txt", to = "/" }, { run = "test -s /run/secrets/token", secrets = ["token"] }]`, testenv.SlimBase(t))
	// Nothing listens on port 1, and most of these would fail a build.
	edits := [][2]string{
		{"name", `"other"`}, {"spec_file", `"other/sandbox.yaml"`}, {"context", `"other"`}, {"follow_base_tag", `true`},
		{"aliases", `["other:latest"]`}, {"keep_on_destroy", `true`}, {"register", `true`},
		{"push", `{ repository = "127.0.0.1:1/other" }`}, {"pull_from", `"127.0.0.1:1/other"`},
		{"cache_from", `["type=local,src=absent"]`}, {"cache_to", `["127.0.0.1:1/cache"]`},
		{"base", `"dockerfile://absent"`}, {"dockerfile", `{ target = "other" }`}, {"contexts", `{ other = "absent" }`},
		{"platform", `"linux/arm64"`}, {"packages", `["jq"]`}, {"apt", `{ mirror = "http://127.0.0.1:1/apt" }`},
		{"tools", `{ node = {} }`}, {"npm", `{ registry = "http://127.0.0.1:1" }`}, {"build_secrets", `{ other = { from_env = "ABSENT" } }`},
		{"opencode", `{ version = "1.0.0" }`}, {"prebake", `{ other = { dependencies = { other = "1.0.0" } } }`},
		{"steps", `[{ run = "false" }]`}, {"env", `{ STAGE = "ignored" }`}, {"labels", `{ stage = "ignored" }`},
		{"workdir", `"/other"`}, {"sudo", `true`}, {"triggers", `{ stage = "ignored" }`},
	}
	var edited, names []string
	for _, edit := range edits {
		edited, names = append(edited, edit[0]+" = "+edit[1]), append(names, edit[0])
	}

	write(original, "[]")
	m.Apply()
	for _, ignored := range []string{"[" + strings.Join(names, ", ") + "]", "all"} {
		before := m.Output("reference")
		m.Write("hello.txt", ignored)
		write(strings.Join(edited, "\n"), ignored)
		require.Contains(t, m.Apply(), "hello.txt changed")
		require.NotEqual(t, before, m.Output("reference"))
		require.Equal(t, []string{m.Output("reference")}, m.References())
		write(original, "[]")
		m.RequireEmptyPlan()
	}
}
