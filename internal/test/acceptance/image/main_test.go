// Package image_test runs msb_image on the real terraform, buildkitd and msb.
package image_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// module is a root module with one image in it, called "agent".
type module struct {
	*testenv.Workspace
	t *testing.T
}

func newModule(t *testing.T) *module {
	return newModuleOn(t, testenv.NewMsb(t, testenv.MsbVersions[0]))
}

func newModuleOn(t *testing.T, store testenv.Msb) *module {
	m := &module{Workspace: testenv.NewWorkspace(t, store), t: t}
	m.Env = append(m.Env, "BUILDKIT_HOST="+testenv.BuildKit(t))
	return m
}

// image writes the image with the given attributes, on the stand-in base unless they name another.
func (m *module) image(format string, args ...any) {
	attributes := fmt.Sprintf(format, args...)
	if !regexp.MustCompile(`(?m)^\s*base\s*=`).MatchString(attributes) {
		attributes += fmt.Sprintf("\nbase = %q", testenv.Base(m.t))
	}
	config := "resource \"msb_image\" \"agent\" {\nname = \"agent\"\n" + attributes + "\n}\n"
	for _, name := range []string{"reference", "digest", "source_hash", "base_digest", "build_log"} {
		config += fmt.Sprintf("output %q { value = msb_image.agent.%s }\n", name, name)
	}
	m.Write("main.tf", config)
}

func (m *module) buildLog() string {
	data, err := os.ReadFile(m.Output("build_log"))
	require.NoError(m.t, err)
	return string(data)
}

// ran reports whether the last build did the work of a step whose name holds text. BuildKit
// shares a step among the builds that run at once, and reports its work to all of them. So a test
// that expects a step of the shared builder to be cached must not be parallel.
func (m *module) ran(text string) bool {
	m.t.Helper()
	log := m.buildLog()
	m.t.Cleanup(func() {
		if m.t.Failed() {
			m.t.Logf("the log that was searched for %q:\n%s", text, log)
		}
	})
	steps := regexp.MustCompile(`(?m)^(#\d+) \S+: .*`+regexp.QuoteMeta(text)).FindAllStringSubmatch(log, -1)
	require.NotEmpty(m.t, steps, "no step %q in:\n%s", text, log)
	// BuildKit shows a step as cancelled when it finds a later one in its cache while it still hashes that step's inputs.
	return slices.ContainsFunc(steps, func(step []string) bool {
		return !regexp.MustCompile(`(?m)^` + step[1] + ` (CACHED|CANCELED)$`).MatchString(log)
	})
}

// inImage runs a script in the registered image. Each of its commands must succeed.
func (m *module) inImage(script string) string {
	m.t.Helper()
	return m.InImage(m.Output("reference"), script)
}

// requireUntouched runs something that must fail, and checks that the state and the store are as before.
func (m *module) requireUntouched(fail func()) {
	m.t.Helper()
	resources := func() string { return m.Try("state", "show", "msb_image.agent").Stdout }
	images, state := m.Store.Images(m.t), resources()
	fail()
	require.Equal(m.t, images, m.Store.Images(m.t))
	require.Equal(m.t, state, resources())
}

func (m *module) failApply() string {
	m.t.Helper()
	var output string
	m.requireUntouched(func() { output = m.Fail("apply", "-auto-approve") })
	return output
}

// wrapMsb puts a shell fragment in front of the real msb, for faults that it cannot be made to show.
func (m *module) wrapMsb(fragment string) {
	m.Env = append(m.Env, m.Store.Behind(m.t, fragment).Env()...)
}
