package caller

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const (
	guardedFiles = `mkdir -p keys .ssh/old infra && echo v >keys/token && echo k >.ssh/id && echo {} >infra/terraform.tfstate && touch .bashrc
		git init -qb main src/app && echo v >src/app/token && git -C src/app add . && git -C src/app -c user.name=t -c user.email=t@example.test commit -qm one`

	ofTheSecret, ofTheRecords, ofTheClone = "the value of the secret A: move", "which holds secrets", "could write this repository"
)

// assertRefused mounts each host path beside a secret from ~/keys/token and a clone of ~/src/app.
func assertRefused(t *testing.T, m *machine, home string, reasons map[string]string) {
	t.Chdir(home + "/infra")
	config := spec.Config{
		Name: "dev", Image: "a", Clones: []spec.CloneConfig{{Host: "~/src/app", Guest: "/w"}},
		Secrets: []secret.Binding{newSecret(t, m, secret.Source{File: home + "/keys/token"})},
	}
	for host, reason := range reasons {
		config.Mounts = []spec.MountConfig{{Host: host, Guest: new("/m")}}
		if _, _, problems := m.Resolve(config, "me"); reason == "" {
			assert.Empty(t, problems, host)
		} else {
			assert.ErrorContains(t, problems.Err(), reason, host)
		}
	}
}

func assertCommitted(t *testing.T, m *machine, file string) {
	config := spec.Config{Name: "dev", Image: "a", Clones: []spec.CloneConfig{{Host: "~/src/app", Guest: "/w"}}, Secrets: []secret.Binding{newSecret(t, m, secret.Source{File: file})}}
	_, _, problems := m.Resolve(config, "me")
	assert.ErrorContains(t, problems.Err(), "because that file has been committed", file)
}

func inHome(t *testing.T, home, script string) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = home
	ended := testenv.Run(t, cmd)
	require.Zero(t, ended.Status, ended.Stderr)
}

func TestAHardLinkPassesNoGuard(t *testing.T) {
	m, home := newHost(t, guardedFiles)
	newSecret(t, m, secret.Source{Value: "v"})
	inHome(t, home, `mkdir -p a/deep b c d e f g && ln keys/token a/deep/x && ln .ssh/id b/x && ln infra/terraform.tfstate c/x && ln .bashrc d/x
		ln src/app/.git/config e/x && ln .microsandbox/terraform/secrets/*.json f/x && cp keys/token g/x && ln g/x g/y && ln src/app/token outside`)
	assertRefused(t, m, home, map[string]string{
		"~/a": "a/deep/x, " + ofTheSecret, "~/a/deep/x": ofTheSecret, "~/b": "credentials in ~/.ssh", "~/c": "read the root module", "~/d": "runs, in ~/.bashrc",
		"~/e": ofTheClone, "~/f": ofTheRecords, "~/g": "",
	})
	assertCommitted(t, m, home+"/outside")
}

func TestABindMountPassesNoGuard(t *testing.T) {
	testenv.WithOwnMounts(t, func() {
		m, home := newHost(t, guardedFiles+"; mkdir -p plain file .microsandbox/terraform/secrets; touch file/x")
		for from, to := range map[string]string{
			"keys": "a/deep", "keys/token": "file/x", ".ssh/old": "b/deep", "infra": "c", ".microsandbox/terraform/secrets": "d/deep", "src/app/.git/refs": "e",
			"src/app": "f", "plain": "g",
		} {
			testenv.Bind(t, home+"/"+from, home+"/"+to)
		}
		assertRefused(t, m, home, map[string]string{
			"~/a": "a/deep/token, " + ofTheSecret, "~/a/deep": ofTheSecret, "~/file": ofTheSecret, "~/b": "credentials in ~/.ssh", "~/b/deep": "credentials in ~/.ssh",
			"~/c": "read the root module", "~/d": ofTheRecords, "~/d/deep": ofTheRecords, "~/e": ofTheClone, "~/f": ofTheClone, "~/g": "",
		})
		assertCommitted(t, m, home+"/f/token")
	})
}

func TestAnotherSpellingPassesNoGuard(t *testing.T) {
	testenv.WithOwnMounts(t, func() {
		home := hostfile.Canonical(t.TempDir())
		testenv.IgnoreCase(t, home)
		t.Setenv("HOME", home)
		inHome(t, home, guardedFiles+"; mkdir plain; ln -s ../keys plain/link")
		m := openMachine(t, "", home+"/store")
		assertRefused(t, m, home, map[string]string{
			"~/KEYS": ofTheSecret, "~/.SSH": "credentials in ~/.ssh", "~/Infra": "read the root module", "~/STORE": ofTheRecords, "~/SRC": ofTheClone,
			"~/src/app/.GIT/refs": ofTheClone, "~/PLAIN": "",
		})
		assertCommitted(t, m, home+"/SRC/app/Token")
		assert.Contains(t, refusal(m, spec.MountConfig{Host: "~/PLAIN"}, spec.MountConfig{Host: "~/plain/link"}), "which the guest can repoint")
	})
}

func TestALoopOfLinksEndsEveryCheck(t *testing.T) {
	m, home := newHost(t, "mkdir src; ln -s .bashrc .bashrc; ln -s b a; ln -s a b; ln -s .ssh/deeper .ssh; ln -s ../bin src/bin; ln -s src/bin bin")
	t.Setenv("PATH", home+"/a/bin:"+os.Getenv("PATH"))
	s, _, problems := m.Resolve(spec.Config{Name: "dev", Image: "a", Mounts: []spec.MountConfig{{Host: "~/src"}}}, "me")
	assert.Empty(t, problems)
	assert.Empty(t, m.Exposures(s))
	assert.Contains(t, refusal(m, spec.MountConfig{Host: "~/src"}, spec.MountConfig{Host: "~/a"}), "mounts[1].host: the links in "+home+"/a lead in a circle")

	_, _, problems = m.Resolve(spec.Config{Name: "dev", Image: "a", Mounts: []spec.MountConfig{{Host: "~/src"}}, Clones: []spec.CloneConfig{{Host: "~/a", Guest: "/w"}}}, "me")
	assert.ErrorContains(t, problems.Err(), "clones[0].host: ")

	t.Setenv("PATH", home+"/bin:"+os.Getenv("PATH"))
	assert.Contains(t, refusal(m, spec.MountConfig{Host: "~/src"}), "PATH, in ~/bin", "the guest could turn this loop into a directory")
}
