package caller

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/plan"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// A mount is refused, or is one flag that msb splits into the same two paths and our own options.
func FuzzMount(f *testing.F) {
	for _, seed := range [][3]string{
		{"src", "/w", "1G"}, {"a b", "/a b/../c/", "1.5GiB"}, {"a:b", "/w", "1"}, {"src", "/w:rw", "1"}, {"src", "/w,ro", "1"}, {"a;b", "/w", "1"},
		{"é\n", "/${HOME}", "1"}, {"\xff", "/$(id)", "1"}, {"-x", "-x", "1"}, {"src", "/proc/../w", "1M,rw"}, {"src", "//", "NaN"}, {"src", "/w", "1e30"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	root := hostfile.Canonical(f.TempDir())
	client, err := msb.New(msb.Local(), "/bin/sh", filepath.Join(root, "store"))
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, dir, guest, quota string) {
		host := filepath.Join(root, "shared-"+strings.ReplaceAll(dir, "/", "_"))
		if os.Mkdir(host, 0o700) == nil {
			defer os.Remove(host)
		}
		m := openMachine(t, "/bin/sh", client.Home())
		s, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a:1", Mounts: []spec.MountConfig{{Host: host, Guest: &guest, Quota: &quota, ReadOnly: true}}}, "me")
		for _, problem := range problems {
			require.Equal(t, "mounts", problem.Path.Root())
		}
		if len(problems) > 0 {
			return
		}
		var flags []string
		runner := msb.RunnerFunc(func(_ context.Context, cmd *exec.Cmd) (int, error) {
			for _, arg := range cmd.Args {
				if value, is := strings.CutPrefix(arg, "--mount-dir="); is {
					flags = append(flags, value)
				}
			}
			_, err := io.WriteString(cmd.Stdout, map[string]string{"--version": "msb 0.7.2", "context": `{"kind":"local"}`}[cmd.Args[1]])
			return 0, err
		})
		simulated, err := msb.New(msb.System{Runner: runner}, "/bin/sh", client.Home())
		require.NoError(t, err)
		require.NoError(t, simulated.Sandboxes.Create(t.Context(), msb.NewSandbox{Name: "dev", Machine: plan.Goal{Spec: s}.Machine()}, nil))
		require.Len(t, flags, 1)
		parts := strings.Split(flags[0], ":")
		require.Equal(t, []string{host, path.Clean(guest)}, parts[:len(parts)-1])
		require.Regexp(t, `^/[^,;]*:/[^,;]+:ro,stat-virt=relaxed,host-perms=mirror,quota=[1-9]\d*[MG]$`, flags[0])
		require.Equal(t, host, strings.ToValidUTF8(host, ""))
	})
}
