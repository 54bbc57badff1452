package sandbox_test

import (
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// cloned is a sandbox that has clones of the repository at root/app.
type cloned struct {
	*vmModule
	root string
}

// host runs a script beside the repository. It must succeed.
func (m cloned) host(script string) string {
	m.t.Helper()
	result := m.shell("/bin/sh", m.root, "set -e\n"+script)
	require.Zero(m.t, result.Status, result.Text())
	return strings.TrimSpace(result.Stdout)
}

// startWithClones leaves a guest that has set every trap, with a second clone at /srv/second.
func startWithClones(module *vmModule) cloned {
	m := cloned{module, testenv.Dir(module.t)}
	t, root, host := m.t, m.root, m.host
	m.Env = append(m.Env, "CLONES_TOKEN=real-value", "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=t", "GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=t@example.test")
	host(`git init -qb main app && cd app && mkdir .opencode && head -c 2000000 /dev/urandom >.opencode/big && echo .env | tee .gitignore .env
			git add . && git commit -qm one && git remote add origin https://me:password@example.test/app.git`)
	m.main(`
resource "msb_secret" "token" {
  name     = "TOKEN"
  hosts    = ["a.test"]
  from_env = "CLONES_TOKEN"
}
resource "msb_egress_policy" "dev" {
  allow = []

  internal_hosts    = ["a.test"]
  dns_servers       = [%q]
  upstream_ca_certs = [file("ca.pem")]
}
resource "msb_sandbox" "dev" {
  name    = "dev"
  enabled = true
  image   = %q
  egress  = msb_egress_policy.dev.policy
  secrets = [msb_secret.token.binding]
  clones  = [{ host = "%s/app", guest = "/workspace" }]
}`, internet.DNS, m.Image, root)

	m.step("the guest gets a seeded clone, and nothing else of the checkout")
	assert.NotContains(t, m.Apply(), "needs attention")
	m.requireActive()
	seen := strings.Split(m.guest(`git rev-parse HEAD; git status -sb; git remote get-url origin; readlink .opencode/node_modules; echo $(ls -A); `+printBootID), "\n")
	assert.Equal(t, []string{host("git -C app rev-parse HEAD"), "## main", "https://example.test/app.git", "/opt/msb/prebake/opencode/node_modules", ".git .gitignore .opencode"}, seen[:5])

	m.step("a guest that sets every trap runs nothing on the host")
	made := m.guest(`set -e; head -c 2000000 /dev/urandom >work && echo '* filter=x' >.gitattributes && git add . && git commit -qm work && git rev-parse HEAD
			for name in '$(trap)' '--upload-pack=trap' HEAD "$(printf 'caf\351')"; do git update-ref "refs/heads/$name" HEAD; done
			trap='touch ` + root + `/ran 2>/dev/null; cat'
			for hook in reference-transaction post-checkout pre-auto-gc; do printf '#!/bin/sh\n%s\n' "$trap" >.git/hooks/$hook && chmod +x .git/hooks/$hook; done
			for key in core.fsmonitor core.pager core.alternateRefsCommand uploadpack.packObjectsHook filter.x.clean; do git config $key "$trap"; done
			touch "$(printf 'draft\033[2J')"`)
	const checkout = `cd app; git status -sb; git branch; cat .git/config; ls .git/hooks`
	before := host(checkout)
	fetched := m.CLI("fetch", "dev")
	require.Zero(t, fetched.Status, fetched.Text())
	assertAll(t, fetched.Stdout, made[:12]+" msb/dev/main in "+root+"/app", "msb/dev/%24%28trap%29", "msb/dev/%2D-upload-pack%3Dtrap", "msb/dev/caf%E9")
	assert.Regexp(t, `^(fetching from dev \(.*\n)*$`, fetched.Stderr, "a slow fetch shows its progress, and no warning")
	assert.Contains(t, host("git -C app ls-tree --name-only msb/dev/@uncommitted"), `"draft\033[2J"`)
	assert.Equal(t, made, host("git -C app fsck --strict && git -C app rev-parse msb/dev/main"))
	assert.Equal(t, before, host(checkout))
	assert.NoFileExists(t, root+"/ran")

	m.step("a new commit on the host is offered, and a second clone is made live where only root may write")
	newer := host("cd app && git commit -q --allow-empty -m newer && git rev-parse HEAD")
	offered := m.CLI("offer", "dev")
	require.Equal(t, newer[:12]+" host/main in /workspace\n", offered.Stdout, offered.Stderr)
	m.RequireEmptyPlan()
	m.edit(`"/workspace" }`, `"/workspace" }, { host = "`+root+`/app", guest = "/srv/second" }`)
	assert.Contains(t, m.Apply(), "It keeps running while a clone is made at /srv/second")
	seenLater := strings.Fields(m.guest(`git rev-parse main host/main; ` + printBootID + `; cd /srv/second && git commit -q --allow-empty -m last && git rev-parse HEAD`))
	assert.Equal(t, []string{made, newer, seen[5]}, seenLater[:3])
	return m
}

// destroyAndRescue shows that the destroy of a stopped sandbox saves its work, without a secret's value.
func (m cloned) destroyAndRescue() {
	t := m.t
	m.step("a destroy saves the work")
	last := m.guest("git -C /srv/second rev-parse HEAD")
	m.edit("enabled = true", "enabled = false")
	m.Apply()
	m.Env = append(m.Env, "CLONES_TOKEN=")
	assertAll(t, m.destroy(), "is its root disk lost", "The work in /srv/second is saved in", "msb/dev/@uncommitted")
	assert.Equal(t, "draft", m.host("git -C app show msb/dev/@uncommitted:uncommitted"))
	assert.Equal(t, last, m.host(`git -C app for-each-ref --format='%(objectname)' 'refs/remotes/msb/dev@*/main'`))
	assert.Empty(t, m.listed("ls"))
	assert.NoDirExists(t, filepath.Join(m.Store.Home, "terraform", "disks", "dev"))
	assert.NoFileExists(t, m.root+"/ran")
}
