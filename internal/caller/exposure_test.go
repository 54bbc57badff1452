package caller

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// refusal is what Resolve says of some mounts.
func refusal(m *machine, mounts ...spec.MountConfig) string {
	_, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a", Mounts: mounts}, "me")
	return problems.Error()
}

var suggestedEntry = regexp.MustCompile(`"([^"]+)"(?:,| to the mount's expose)`)

func TestWhatAMountExposes(t *testing.T) {
	testenv.NotInShort(t)
	m, home := newHost(t, `mkdir -p infra/dev/.terraform/modules infra/dev/data .ssh vault/aws tools/bin/sub dotfiles plain cache opt modules/net .config/gh scripts tokens
		touch infra/dev/terraform.tfvars .ssh/id .ssh/known_hosts dotfiles/bashrc tools/bin/program opt/msb && chmod +x opt/msb
		printf '#!/bin/sh\necho v' >scripts/get && chmod +x scripts/get && echo v >tokens/other
		echo '{"Modules": [{"Dir": "."}, {"Dir": "../../modules/net"}]}' >infra/dev/.terraform/modules/modules.json
		ln -s vault/aws .aws && ln -s dotfiles/bashrc .bashrc && ln -s .ssh keys && git init -q src/app && git init -q --bare served.git
		git -C src/app commit -q --allow-empty -m x && git -C src/app worktree add -q ../../tree`)
	t.Chdir(home + "/infra/dev")
	t.Setenv("PATH", home+"/tools/bin:"+os.Getenv("PATH"))
	t.Setenv("TF_PLUGIN_CACHE_DIR", home+"/cache")
	m = openMachine(t, home+"/opt/msb", m.Paths().Home)
	newSecret(t, m, secret.Source{File: home + "/tokens/other"})
	newSecret(t, m, secret.Source{Command: &secret.Command{Args: []string{"sh", "scripts/get"}, Dir: home, Timeout: time.Minute}})
	const named, unnamed = true, false
	for _, c := range []struct {
		host        string
		named       bool
		read, write []string
	}{
		{"plain", unnamed, nil, nil},
		{"infra/dev/data", unnamed, nil, nil},
		{"tools/bin/sub", unnamed, nil, nil},
		{".ssh/known_hosts", unnamed, nil, nil},
		{"infra", unnamed, []string{"read the root module ~/infra/dev, with what terraform.tfvars"}, []string{"and so its own policy", "Terraform runs, through ~/infra/dev."}},
		{"infra/dev", unnamed, []string{"read the root module"}, []string{"and so its own policy"}},
		{"infra/dev/terraform.tfvars", named, []string{"read the root module"}, []string{"and so its own policy"}},
		{"modules", unnamed, nil, []string{"configuration in ~/modules/net,"}},
		{".ssh/id", named, []string{"credentials in ~/.ssh."}, nil},
		{"keys", unnamed, []string{"credentials in ~/.ssh."}, nil},
		{"vault", unnamed, []string{"credentials in ~/.aws."}, nil},
		{".config", unnamed, []string{"credentials in ~/.config/gh."}, []string{"~/.config/autostart", "~/.config/git"}},
		{"tokens", unnamed, []string{"credentials in ~/tokens/other."}, nil},
		{"scripts", unnamed, nil, []string{"from_command runs on the host, in ~/scripts/get."}},
		{"tools", unnamed, nil, []string{"PATH, in ~/tools/bin."}},
		{"tools/bin/program", named, nil, []string{"PATH, in ~/tools/bin."}},
		{"opt", unnamed, nil, []string{"replace msb itself, ~/opt/msb."}},
		{"cache", named, nil, []string{"Terraform runs, through ~/cache."}},
		{"dotfiles", unnamed, nil, []string{"runs, in ~/.bashrc."}},
		{"src", unnamed, nil, []string{"write ~/src/app/.git,"}},
		{"src/app", unnamed, nil, []string{"write ~/src/app/.git,"}},
		{"tree", unnamed, nil, []string{"write ~/tree/.git,"}},
		{"src/app/.git/info", named, nil, []string{"write ~/src/app/.git/info,"}},
		{"served.git", named, nil, []string{"write ~/served.git,"}},
	} {
		for readOnly, wanted := range map[bool][]string{true: c.read, false: slices.Concat(c.read, c.write)} {
			mount := spec.MountConfig{Host: "~/" + c.host, ReadOnly: readOnly}
			refused := refusal(m, mount)
			assert.Equal(t, c.named || wanted == nil, refused == "", "%s: %s", c.host, refused)

			// The error says what to write, and the plan then only warns.
			for _, entry := range suggestedEntry.FindAllStringSubmatch(refused, -1) {
				mount.Expose = append(mount.Expose, entry[1])
			}
			s, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a", Mounts: []spec.MountConfig{mount}}, "me")
			assert.Empty(t, problems, c.host)
			warned := fmt.Sprint(m.Exposures(s))
			assert.Equal(t, wanted == nil, warned == "[]", "%s: %s", c.host, warned)
			for _, want := range wanted {
				assert.Contains(t, warned, want)
				assert.True(t, c.named || strings.Contains(refused, want), "%s: %s", want, refused)
			}
			for _, unwanted := range c.write {
				assert.False(t, readOnly && strings.Contains(warned, unwanted), unwanted)
			}
		}
	}
	assert.Contains(t, refusal(m, spec.MountConfig{Host: "~/.config", ReadOnly: true, Expose: []string{".", "", ".git"}}), "~/.config/gh", "an entry stands for one place")
	assert.Contains(t, refusal(m, spec.MountConfig{Host: "~/src/app"}, spec.MountConfig{Host: "~/src/app/.git", ReadOnly: true}), "write ~/src/app/.git", "root can unmount the second")
	assert.Empty(t, refusal(m, spec.MountConfig{Host: "~/src/app", WritableHooks: true}))
}

func TestOnlyANewExposureIsReported(t *testing.T) {
	m, _ := newHost(t, "git init -q app && mkdir .ssh")
	resolve := func(mounts ...spec.MountConfig) spec.Spec {
		s, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a", Mounts: mounts}, "me")
		require.Empty(t, problems)
		return s
	}
	exposed := func(mounts ...spec.MountConfig) (hosts []string) {
		for _, exposure := range m.Exposures(resolve(mounts...)) {
			hosts = append(hosts, exposure.Host)
		}
		return hosts
	}
	app, keys := spec.MountConfig{Host: "~/app", Expose: []string{".git"}}, spec.MountConfig{Host: "~/.ssh", ReadOnly: true}
	assert.Equal(t, []string{"~/.ssh", "~/app"}, exposed(app, keys))
	assert.Equal(t, []string{"~/app"}, exposed(app, spec.MountConfig{Host: "~/app/.git", ReadOnly: true}))

	saveRecord(t, m, &state.Record{Spec: resolve(spec.MountConfig{Host: "~/app", ReadOnly: true}, keys)})
	assert.Equal(t, []string{"~/app"}, exposed(app, keys))
}
