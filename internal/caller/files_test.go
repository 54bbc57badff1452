package caller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestWhereFilesGoAndWhereTheyMayNot(t *testing.T) {
	m, home := newHost(t, `mkdir -p .claude/skills shared/skills && echo a >.claude/CLAUDE.md && ln -s ../../shared/skills .claude/skills/team`)
	t.Chdir(t.TempDir())
	resolve := func(mounts []spec.MountConfig, files ...spec.FileConfig) (spec.Spec, error) {
		s, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a:1", Mounts: mounts, Files: files}, "me")
		return s, problems.Err()
	}
	s, err := resolve(nil, spec.FileConfig{Host: "~/.claude/CLAUDE.md"}, spec.FileConfig{Host: home + "/.claude/skills/", Guest: new("/opt/skills/")})
	require.NoError(t, err)
	assert.Equal(t, []string{"~/.claude/CLAUDE.md", "/opt/skills"}, []string{s.Files[0].Guest, s.Files[1].Guest})
	testenv.WriteFiles(t, home, map[string]string{"shared/skills/new.md": "b"})
	later, err := resolve(nil, spec.FileConfig{Host: "~/.claude/CLAUDE.md"}, spec.FileConfig{Host: home + "/.claude/skills/", Guest: new("/opt/skills/")})
	require.NoError(t, err)
	assert.NotEqual(t, s.Revision(), later.Revision(), "an edit shows in the plan")

	shared := []spec.MountConfig{{Host: "~/shared", Guest: new("/home/agent/shared")}}
	for wanted, file := range map[string]spec.FileConfig{
		"files[0].guest: is required":                             {Host: "/etc/hosts"},
		"files[0].host: " + home + "/missing cannot be read":      {Host: "~/missing"},
		"is not a path in the guest":                              {Host: "~/.claude/CLAUDE.md", Guest: new("~/../etc")},
		"the copy would change the host's own files":              {Host: "~/.claude/CLAUDE.md", Guest: new("~/shared/a")},
		"the guest could change " + home + "/.claude/skills/team": {Host: "~/.claude"},
	} {
		_, err := resolve(shared, file)
		assert.ErrorContains(t, err, wanted)
	}
}
