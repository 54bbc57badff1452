package survival_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTwoWorkspacesAndTheCommandLineOnOneStore(t *testing.T) {
	t.Parallel()
	first := newModule(t)
	second, command := newModuleOn(t, first.Store), newModuleOn(t, first.Store)
	// Both have the same ten names. The even ones have the same content too, and so do some names within each.
	content := func(own string, i int) string { return []string{"shared", own}[i%2] + fmt.Sprint(i%5) }
	for own, m := range map[string]*module{"first": first, "second": second} {
		for i := range 10 {
			m.Write(fmt.Sprint("files/", i), content(own, i))
		}
		m.Write("main.tf", fmt.Sprintf(`
			resource "msb_image" "many" {
				count = 10
				name  = "image-${count.index}"
				base  = "rootfs://%s"
				sudo  = false
				steps = [{ copy = "files/${count.index}", to = "/file" }]
			}
			output "references" { value = join(" ", msb_image.many[*].reference) }`, testenv.SlimBase(t)))
	}
	command.Write("files/0", content("", 0))
	command.Write("spec.yaml", "{base: 'rootfs://"+testenv.SlimBase(t)+"', sudo: false, steps: [{copy: files/0, to: /file}]}")

	// besideTheCommandLine runs the Terraform commands at once, while build and prune go round.
	besideTheCommandLine := func(runs map[*module]string) {
		var terraforms, commands sync.WaitGroup
		var done atomic.Bool
		for m, verb := range runs {
			terraforms.Go(func() {
				ended := m.Try(verb, "-auto-approve")
				assert.Zero(t, ended.Status, ended.Stderr)
			})
		}
		commands.Go(func() {
			for last := false; !last; {
				last = done.Load()
				for _, args := range [][]string{{"build", "-f", "spec.yaml", "--name", "image-0"}, {"build", "-f", "spec.yaml", "--name", "image-1"}, {"prune", "--all"}} {
					ended := command.CLI(args...)
					assert.Zero(t, ended.Status, ended.Stderr)
				}
			}
		})
		terraforms.Wait()
		done.Store(true)
		commands.Wait()
	}
	for range testenv.Rounds(1, 3) {
		besideTheCommandLine(map[*module]string{first: "apply", second: "apply"})
		require.Len(t, first.References(), 15)
		first.RequireEmptyPlan()
		second.RequireEmptyPlan()

		besideTheCommandLine(map[*module]string{first: "destroy", second: "apply"})
		second.RequireEmptyPlan()
		kept := strings.Fields(second.Output("references"))
		require.Equal(t, kept, second.References())
		for i, reference := range kept[:testenv.Rounds(2, 10)] {
			require.Equal(t, content("second", i), second.Store.ReadFile(t, reference, "file"))
		}
		besideTheCommandLine(map[*module]string{second: "destroy"})
		require.Empty(t, second.References())
	}
}

func TestAFileThatKeepsChangingNeverGetsAnotherFilesHash(t *testing.T) {
	t.Parallel()
	m := newModule(t)
	m.Write("spec.yaml", "{base: 'rootfs://"+testenv.SlimBase(t)+"', sudo: false, steps: [{copy: file, to: /file}]}")
	built, refused := 0, 0
	for round := range testenv.Rounds(3, 30) {
		// Two versions of one size, which a new round has not seen.
		contentOf := map[string]string{}
		versions := []string{fmt.Sprint("a", round), fmt.Sprint("b", round)}
		for _, version := range versions {
			m.Write("file", version)
			contentOf["spec:"+m.CLI("hash", "-f", "spec.yaml").Stdout[:12]] = version
		}
		var done atomic.Bool
		var editor sync.WaitGroup
		editor.Go(func() {
			for i := 0; !done.Load(); i++ {
				m.Write("next", versions[i%2])
				assert.NoError(t, os.Rename(m.Path("next"), m.Path("file")))
				m.CLI("version") // a pause that grows with the machine's load
			}
		})
		ended := m.CLI("build", "-f", "spec.yaml")
		done.Store(true)
		editor.Wait()
		if reference := strings.TrimSpace(ended.Stdout); ended.Status == 0 {
			built++
			require.Equal(t, contentOf[reference], m.Store.ReadFile(t, reference, "file"))
			continue
		}
		refused++
		require.Regexp(t, "file (changed|keeps changing)", ended.Stderr)
		for reference := range contentOf {
			require.NotContains(t, m.References(), reference)
		}
	}
	t.Logf("%d built, %d refused", built, refused)
}
