package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
)

func TestWhatAMountExposes(t *testing.T) {
	_, home := newHost(t, `mkdir -p infra/dev/.terraform infra/dev/data .ssh vault/aws tools/bin/sub dotfiles plain cache opt
		touch infra/dev/terraform.tfvars .ssh/id .ssh/known_hosts dotfiles/bashrc tools/bin/program opt/msb
		ln -s vault/aws .aws && ln -s dotfiles/bashrc .bashrc && git init -q src/app && git init -q --bare served.git`)
	t.Chdir(home + "/infra/dev")
	t.Setenv("PATH", home+"/tools/bin:"+os.Getenv("PATH"))
	t.Setenv("TF_PLUGIN_CACHE_DIR", home+"/cache")
	for _, c := range []struct {
		host        string
		read, write []string
	}{
		{"plain", nil, nil},
		{"infra/dev/data", nil, nil},
		{"tools/bin/sub", nil, nil},
		{".ssh/known_hosts", nil, nil},
		{"infra", []string{"read the root module ~/infra/dev, with what terraform.tfvars"}, []string{"and so its own policy", "through ~/infra/dev/.terraform."}},
		{"infra/dev/terraform.tfvars", []string{"read the root module"}, []string{"and so its own policy"}},
		{".ssh/id", []string{"credentials in ~/.ssh."}, nil},
		{"vault", []string{"credentials in ~/.aws."}, nil},
		{"tools", nil, []string{"PATH, in ~/tools/bin."}},
		{"tools/bin/program", nil, []string{"PATH, in ~/tools/bin."}},
		{"opt", nil, []string{"replace msb itself, ~/opt/msb."}},
		{"cache", nil, []string{"Terraform runs, through ~/cache."}},
		{"dotfiles", nil, []string{"runs, in ~/.bashrc."}},
		{"src", nil, []string{"write ~/src/app/.git,"}},
		{"src/app/.git/info", nil, []string{"write ~/src/app/.git/info,"}},
		{"served.git", nil, []string{"write ~/served.git,"}},
	} {
		risks := func(readOnly bool) string {
			mount := msb.Mount{Host: filepath.Join(home, c.host), Guest: "/m", ReadOnly: readOnly}
			return strings.Join(view{mount, []msb.Mount{mount}}.risks(home+"/opt/msb"), "\n")
		}
		assert.Equal(t, c.read == nil, risks(true) == "", c.host)
		assert.Equal(t, c.read == nil && c.write == nil, risks(false) == "", c.host)
		for _, want := range c.read {
			assert.Contains(t, risks(true), want)
			assert.Contains(t, risks(false), want)
		}
		for _, want := range c.write {
			assert.NotContains(t, risks(true), want)
			assert.Contains(t, risks(false), want)
		}
	}
}

func TestOnlyANewExposureIsReported(t *testing.T) {
	m, _ := newHost(t, "git init -q app && mkdir .ssh")
	resolve := func(mounts ...MountConfig) Spec {
		spec, _, problems := m.Resolve(Config{Name: "dev", Image: "a", Mounts: mounts}, "me")
		require.Empty(t, problems)
		return spec
	}
	exposed := func(mounts ...MountConfig) (hosts []string) {
		for _, exposure := range m.Exposures(t.Context(), resolve(mounts...)) {
			hosts = append(hosts, exposure.Host)
		}
		return hosts
	}
	app, keys := MountConfig{Host: "~/app"}, MountConfig{Host: "~/.ssh", ReadOnly: true}
	assert.Equal(t, []string{"~/.ssh", "~/app"}, exposed(app, keys))
	assert.Empty(t, exposed(app, MountConfig{Host: "~/app/.git", ReadOnly: true}))

	saveRecord(t, m, &record{Spec: resolve(MountConfig{Host: "~/app", ReadOnly: true}, keys)})
	assert.Equal(t, []string{"~/app"}, exposed(app, keys))
}

func saveRecord(t *testing.T, m *Manager, r *record) {
	r.Owner, r.Holder, r.DesiredRevision = "me", "a", r.Spec.Revision()
	unlock, err := m.lock(t.Context(), r.Spec.Name)
	require.NoError(t, err)
	defer unlock()
	require.NoError(t, m.save(r))
}
