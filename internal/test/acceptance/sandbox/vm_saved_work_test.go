package sandbox_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// taggable is two images, and for each an archive that gives it another name.
type taggable struct {
	twoImages
	Archives [2]string
}

// namingArchive is an image's archive with empty layers, which msb loads quickly because it has them already.
func namingArchive(t *testing.T, store testenv.Msb, reference string) string {
	var stored struct {
		Record struct {
			Metadata struct{ Manifest, Config []byte }
		}
	}
	record := testenv.ReadFile(t, filepath.Join(store.Home, "terraform", "images", lexical.Key(reference)+".json"))
	require.NoError(t, json.Unmarshal([]byte(record), &stored))
	var stub bytes.Buffer
	require.NoError(t, msb.WriteStub(&stub, stored.Record.Metadata.Manifest, stored.Record.Metadata.Config))
	path := filepath.Join(testenv.Dir(t), "image.tar")
	require.NoError(t, os.WriteFile(path, stub.Bytes(), 0o600))
	return path
}

func TestVMNoChangeLosesWork(t *testing.T) {
	testenv.OnlyInSoak(t, "its many boots take eight minutes")
	t.Parallel()
	testenv.OnVMHost(t, func() taggable {
		images := buildTwoImages(t, newest, false)
		return taggable{images, [2]string{namingArchive(t, images.First.Store, images.First.Image), namingArchive(t, images.First.Store, images.Second)}}
	}, func(t *testing.T, images taggable) {
		m := cloned{newVMModule(t, images.First, newest), testenv.Dir(t)}
		m.host(`git init -qb main app && cd app && echo one >file && git add . && git -c user.name=t -c user.email=t@example.test commit -qm one`)
		m.main(`
resource "msb_egress_policy" "dev" { allow = [] }
resource "msb_sandbox" "dev" {
  name            = "dev"
  enabled         = true
  image           = %q
  on_image_change = "keep"
  force_destroy   = false
  egress          = msb_egress_policy.dev.policy
  git             = { name = "t", email = "t@example.test" }
  clones          = [{ host = "%s/app", guest = "/workspace" }]
}`, m.Image, m.root)
		m.step("the first boot leaves its marker, as a killed apply does")
		env, markers := m.Env, filepath.Join(m.Store.Home, "terraform", "creating")
		m.Env = slices.Concat(env, m.Store.Behind(t, `[ "$1" != create ] || cp -r `+markers+` `+m.root).Env())
		m.Apply()
		m.Env = env
		m.host("mv creating/* " + markers)
		m.guest(`set -e; echo committed >file; git commit -qam two; git tag -am tagged v1; echo stashed >file; git stash -q
			echo edited >file; echo untracked >new; git worktree add -q /var/tmp/side; echo beside >/var/tmp/side/new; sudo sh -c 'echo mine >/etc/number'`)
		assert.Empty(t, m.host("ls "+markers), "a sandbox that has been used is not left over")
		m.keepTheOldImage(images)
		m.moveTheTag(images)
		m.failToDestroy()
		m.destroyWhileItWorks()
	})
}

func (m cloned) keepTheOldImage(images taggable) {
	t := m.t
	m.step("off with another policy, while a command waits for a guest that does not answer")
	waiting := filepath.Join(m.root, "waiting")
	stuck := m.Command(testenv.Provider(t), "exec", "dev", "--", "true")
	stuck.Env = append(stuck.Env, m.Store.Behind(t, `[ "$1" != exec ] || { : >`+waiting+`; exec sleep 3000; }`).Env()...)
	require.NoError(t, stuck.Start())
	require.Eventually(t, func() bool { _, err := os.Stat(waiting); return err == nil }, 5*time.Minute, time.Second)
	m.edit("enabled         = true", "enabled         = false", "allow = []", `allow = ["api.good.test"]`, m.Image, images.Second)
	m.Apply()
	require.NoError(t, stuck.Process.Signal(syscall.SIGINT))
	assert.EqualError(t, stuck.Wait(), "exit status 130", "the command waits until Ctrl-C")
	require.Empty(t, m.listed("ls"))

	m.step("the old msb_image is destroyed, and the sandbox starts on it all the same")
	builder := *m.Workspace
	builder.Dir = m.ModuleDir
	builder.Run("destroy", "-auto-approve", "-refresh=false")
	m.edit("enabled         = false", "enabled         = true")
	m.Apply()
	assert.Equal(t, m.Image, m.dev().CurrentImage)
	assert.Equal(t, "mine\n1", m.guest("cat /etc/number ~/untouched"))
}

func (m cloned) moveTheTag(images taggable) {
	t := m.t
	m.step("the same image under a tag")
	m.Store.Run(t, "load", "--tag", "agent:latest", "--input", images.Archives[0])
	m.edit(images.Second, "agent:latest", `"keep"`, `"recreate"`)
	assert.Contains(t, m.Apply(), `"restart, disk kept: the image changes from `+m.Image)

	m.step("the tag moves, and the policy changes")
	m.Store.Run(t, "load", "--tag", "agent:latest", "--input", images.Archives[1])
	m.edit(`allow = ["api.good.test"]`, "allow = []")
	assertAll(t, m.Apply(), "restart, disk lost outside", "the image agent:latest changes from sha256:")
	assert.Equal(t, "2\n2\nbeside", m.guest("cat /etc/number ~/untouched /var/tmp/side/new"))
}

func (m cloned) failToDestroy() {
	t := m.t
	m.step("a destroy fails while the host's repository is missing")
	m.host("mv app moved")
	assertAll(t, m.Fail("destroy", "-auto-approve"), m.root+"/app does not exist", "the VM is stopped and its disk is kept", "force_destroy = true")
	assert.Equal(t, "Stopped", m.vm().Status)

	m.step("force_destroy can be applied without it")
	m.edit("force_destroy   = false", "force_destroy   = true")
	m.Apply()
	m.requireActive()
	m.edit("force_destroy   = true", "force_destroy   = false", "/app", "/moved")
	assert.Contains(t, m.Apply(), "It keeps running")
}

func (m cloned) destroyWhileItWorks() {
	t := m.t
	m.step("a destroy saves all that git can hold, and what a process writes as it ends")
	m.guest(`set -e; git worktree add -q /tmp/brief; echo brief >/tmp/brief/new
		sh -c 'trap "echo last >last; exit" TERM; : >/tmp/running; while sleep 1; do :; done; sleep 5' >/dev/null 2>&1 &
		until [ -e /tmp/running ]; do sleep 1; done`)
	const checkout = "cd moved; git status -sb; git branch; git tag; git stash list; cat .git/config"
	before, refs := m.host(checkout), []string{"main", "@tags/v1", "@stash/", "@uncommitted", "@uncommitted-brief", "@uncommitted-side"}
	out := m.destroy()
	for _, ref := range refs {
		assert.Contains(t, out, "msb/dev/"+ref)
	}
	assert.Equal(t, "committed\ntagged\nstashed\nedited\nuntracked\nlast\nbrief\nbeside", m.host(`cd moved; git fsck --strict; at=msb/dev
		git show $at/main:file; git cat-file tag $at/@tags/v1 | tail -1; git show $(git branch -r --list "$at/@stash/*"):file
		git show $at/@uncommitted:file $at/@uncommitted:new $at/@uncommitted:last $at/@uncommitted-brief:new $at/@uncommitted-side:new`))
	assert.Equal(t, before, m.host(checkout))
	assert.Empty(t, m.listed("ls"))
	assert.NoDirExists(t, filepath.Join(m.Store.Home, "terraform", "disks", "dev"))
	assert.NotContains(t, m.References(), m.Image, "the old image goes with its last user")
}
