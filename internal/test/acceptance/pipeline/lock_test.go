package pipeline_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func (h *host) lock(flags ...string) string {
	h.t.Helper()
	return h.succeed(append([]string{"lock", "-f", "agent.yaml"}, flags...)...)
}

func (h *host) failLock(flags ...string) string {
	h.t.Helper()
	before, _ := os.ReadFile(h.Path("agent.lock.json"))
	ended := h.CLI(append([]string{"lock", "-f", "agent.yaml", "--progress", "quiet"}, flags...)...)
	require.Equal(h.t, 1, ended.Status, ended.Stderr)
	after, _ := os.ReadFile(h.Path("agent.lock.json"))
	require.Equal(h.t, string(before), string(after))
	return ended.Stderr
}

// onEmptyBuilder is the same checkout on another machine.
func (h *host) onEmptyBuilder(flags ...string) *host {
	other := newHost(h.t)
	other.Dir, other.Env = h.Dir, append(other.Env, "BUILDKIT_HOST="+testenv.NewBuildKit(h.t, flags...))
	return other
}

func TestALockOutlivesItsArchive(t *testing.T) {
	t.Parallel()
	h, archive, registry := newHost(t), newArchive(t), testenv.NewRegistry(t)
	archive.publish("libtool", "1", "")
	archive.publish("tool", "1", "libtool (= 1)")
	archive.publish("other", "1", "")
	base := registry.Host + "/team/base:1"
	archive.pushBase(base, true)
	spec := func(packages, apt string) {
		h.spec(fmt.Sprintf("base: %s\nlock_file: agent.lock.json\npackages: [%s]\napt: {%s}", base, packages, apt))
	}
	snapshot := "snapshot: " + archive.URL + "/snapshot"

	spec("other, tool", "mirror: "+archive.URL+"/mirror")
	h.image("")
	require.Contains(t, h.Fail("plan"), "agent.yaml:2: lock_file: agent.lock.json does not exist. Run `msbtf lock`")
	testenv.RequireAll(t, h.lock(), "+ libtool 1\n", "+ tool 1\n", "+ the base sha256:")
	require.NotContains(t, h.Read("agent.lock.json"), "127.0.0.1")
	require.NotContains(t, archive.asked(), "/archive/")

	spec("other, tool", snapshot)
	require.Empty(t, h.lock("--check"), "the lock holds with no mirror")
	first := h.apply()
	require.NotRegexp(t, "Packages|Release|/snapshot/", archive.asked(), "a locked build reads no list")

	// The archive and the base's tag move on.
	archive.publish("libtool", "2", "")
	archive.publish("tool", "2", "libtool (= 2)")
	archive.publish("other", "2", "")
	archive.publish("extra", "1", "libtool")
	archive.pushBase(base, false)
	later := h.onEmptyBuilder()
	require.Equal(t, first.Digest, later.build().Digest)
	require.Regexp(t, `/snapshot/\w+/pool/tool_1.deb`, archive.asked())
	offline := newHostOn(t, h.Store)
	offline.Dir, offline.Env = h.Dir, append(offline.Env, noBuilder)
	offline.RequireEmptyPlan()
	require.Empty(t, offline.lock())

	spec("extra, other, tool", snapshot)
	require.Contains(t, h.Fail("plan"), "agent.lock.json is behind its spec")
	require.Contains(t, h.failLock("--check"), "Run: msbtf lock -f agent.yaml")
	require.Equal(t, "+ extra 1\n", h.lock(), "the versions that the archive has dropped stay")
	h.apply()
	require.Equal(t, "libtool 1 -> 2\ntool 1 -> 2\n", h.lock("--update", "libtool-api"), "libtool provides that name. tool cannot stay, and other can")
	require.Empty(t, h.lock("--update", "libtool"))
	require.Contains(t, h.failLock("--update", "tol"), `the lock has no package "tol"`)
	h.Write("before.tf", `output "why" { value = msb_image.agent.rebuild_reason }`)
	before := later.build("--name", "before")
	second := h.apply()
	require.Contains(t, h.Output("why"), "libtool 1 -> 2; tool 1 -> 2 (since")
	require.Equal(t, "2\n1\n", h.InImage(second.Reference, "cat /usr/share/tool/version /usr/share/other/version"))
	testenv.RequireAll(t, later.succeed("diff", first.Reference, before.Reference), "Packages:\n  + extra 1\n  libtool 1 -> 2\n  tool 1 -> 2\n",
		"Files of \"install packages: extra other tool\":\n", "  /usr/share/tool/version (content)\n")

	whole := h.Read("agent.lock.json")
	h.Write("agent.lock.json", "<<<<<<< HEAD\n"+whole)
	testenv.RequireAll(t, h.failLock("--update")+h.Fail("plan"), "conflict markers", "Then run: msbtf lock -f agent.yaml", "Then run `msbtf lock`")
	h.Write("agent.lock.json", whole)
	require.Contains(t, h.failLock("--update"), "does not have a Release file", "the base's new digest wants signatures")
	spec("extra, missing, other, tool", snapshot)
	testenv.RequireAll(t, h.failLock(), "agent.yaml:3: packages:", "Unable to locate package missing")

	spec("extra, other, tool", "")
	fresh := h.onEmptyBuilder()
	testenv.RequireAll(t, fresh.failBuild(), "other_1.deb cannot be fetched", "set apt.snapshot")
	archive.mu.Lock()
	archive.files["other_1.deb"] = archive.files["other_2.deb"]
	archive.mu.Unlock()
	spec("extra, other, tool", snapshot)
	require.Contains(t, fresh.failBuild(), "other_1.deb does not have the checksum that the lock holds")
}

func TestAnImageInHCLIsLockedByOneCommand(t *testing.T) {
	t.Parallel()
	h, archive, registry := newHost(t), newArchive(t), testenv.NewRegistry(t)
	archive.publish("tool", "1", "")
	archive.pushBase(registry.Host+"/base:1", true)
	h.Write("main.tf", fmt.Sprintf(`
variable "package" {}
resource "msb_image" "agent" {
  count     = 2
  name      = "agent-${count.index}"
  base      = "%s/base:1"
  sudo      = false
  packages  = [var.package]
  lock_file = "locks/agent.json"
}`, registry.Host))
	lock := func(flags ...string) testenv.Result {
		return h.CLI(append(append([]string{"lock", "--terraform", h.Terraform}, flags...), "--", "-var=package=tool")...)
	}
	require.Contains(t, lock("--check").Text(), "locks/agent.json does not exist")
	require.NoFileExists(t, h.Path("locks/agent.json"))
	require.Contains(t, lock().Stdout, "+ tool 1\n")
	env := h.Env
	h.Env = append(slices.Clone(env), "XDG_CACHE_HOME=/dev/null/cache")
	checked := lock("--check")
	require.Zero(t, checked.Status, "a check needs no cache to write to: %s", checked.Stderr)
	h.Env = env
	require.Contains(t, h.Run("plan", "-var=package=tool"), "2 to add")
	archive.publish("tool", "2", "")
	require.Equal(t, "tool 1 -> 2\n", lock("--update").Stdout)
	require.NoFileExists(t, h.Path("terraform.tfstate"))

	h.Write("agent.yaml", pushFrontend(t, registry)+"base: "+registry.Host+"/base:1\nsudo: false\npackages: [tool]\nlock_file: locks/agent.json\n")
	archive.pushBase(registry.Host+"/base:1", false)
	built := h.buildctl(registry.Host + "/built:latest")
	require.Zero(t, built.Status, built.Stderr)
	require.Equal(t, h.succeed("hash", "-f", "agent.yaml"), sourceHashOf(t, pulled(t, registry.Host+"/built:latest"))+"\n", "the frontend reads the same lock")
}

// baseWithFaketime is the stand-in base, with what daysAhead needs.
func (h *host) baseWithFaketime() string {
	h.spec("packages: [libfaketime]\nbase: " + testenv.Base(h.t))
	return h.build("--push", testenv.NewRegistry(h.t).Host+"/base").RepoDigest
}

// daysAhead gives the flag for a builder whose commands see such a clock. The times of files stay true.
func daysAhead(t *testing.T, days int) string {
	runc := testenv.Dir(t) + "/runc"
	require.NoError(t, os.WriteFile(runc, []byte(`#!/bin/sh
for argument; do
  if [ "${previous:-}" = --bundle ]; then
    jq '.process.env += ["LD_PRELOAD=/usr/$LIB/faketime/libfaketime.so.1", "FAKETIME=+`+strconv.Itoa(days)+`d", "FAKE_UTIME=0", "NO_FAKE_STAT=1"]' "$argument/config.json" >"$argument/later.json"
    mv "$argument/later.json" "$argument/config.json"
  fi
  previous=$argument
done
exec runc "$@"
`), 0o755))
	return "--oci-worker-binary=" + runc
}

func TestALockedImageHasOneDigest(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	// These packages make accounts, keys, a machine's id and compiled Python.
	spec := "base: " + h.baseWithFaketime() + `
lock_file: agent.lock.json
packages: [dbus, openssh-server, python3-minimal]
steps: [{run: "mkdir /srv/x; echo 1 >/srv/x/y"}, {copy: src, to: /src}]
checks: ["date +year-%Y"]
`
	h.Write("agent.yaml", spec)
	h.Write("src/file", "text")
	h.lock()
	first := h.onEmptyBuilder().build("--output", h.Path("first.tar"), "--register")

	later := h.onEmptyBuilder(daysAhead(t, 366))
	later.Dir = testenv.Dir(t)
	require.NoError(t, exec.Command("sh", "-c", `umask 077 && cp -R "$0"/agent.* "$0/src" "$1"`, h.Dir, later.Dir).Run())
	second := later.build("--output", "second.tar", "--register")
	require.Regexp(t, "year-("+strconv.Itoa(time.Now().Year()+1)+"|"+strconv.Itoa(time.Now().Year()+2)+")", second.progress)
	assert.Empty(t, later.succeed("diff", h.Path("first.tar"), "second.tar"))
	require.Equal(t, first.Digest, second.Digest)

	later.Write("agent.yaml", strings.Replace(spec, "/src}]", `/src}, {run: "cat /proc/sys/kernel/random/uuid >/id"}]`, 1))
	require.Regexp(t, `Files of "steps\[2\]":\n  /id \(added\)\n`, later.succeed("diff", "second.tar", later.build("--name", "own").Reference))
}

// agentSpec is images/agent.yaml with conda-forge's node and uv.
func agentSpec(t *testing.T) string {
	ready := testenv.ReadFile(t, testenv.Root()+"/images/agent.yaml")
	return regexp.MustCompile(`(?m)^(  (node|uv): \{.*)\}`).ReplaceAllString(ready, fmt.Sprintf("$1, source: conda-forge, mirror: %q}", testenv.CondaChannel(t)))
}

func TestTheAgentImageHasOneDigest(t *testing.T) {
	testenv.OnlyInSoak(t, "it builds the whole image twice")
	t.Parallel()
	h := newHost(t)
	h.Write("agent.yaml", agentSpec(t)+"lock_file: agent.lock.json\nnpm_global: [esbuild@0.25.0]\nbase: "+h.baseWithFaketime())
	h.lock("--platform", runtime.GOARCH)
	require.NotContains(t, h.Read("agent.lock.json"), "://")
	first := h.onEmptyBuilder().build("--output", "first.tar", "--register")
	// In a year the registries' certificates will have expired.
	second := h.onEmptyBuilder(daysAhead(t, 2)).build("--output", "second.tar", "--register")
	assert.Empty(t, h.succeed("diff", "first.tar", "second.tar"))
	require.Equal(t, first.Digest, second.Digest)
}

func TestALockOnDockersClassicStore(t *testing.T) {
	testenv.OnlyInSoak(t, "it starts a Docker of its own")
	h, archive, registry := newHost(t), newArchive(t), testenv.NewRegistry(t)
	h.Env = append(h.Env, "DOCKER_HOST="+testenv.NewDocker(t).Host, "BUILDKIT_HOST=docker")
	archive.publish("tool", "1", "")
	archive.pushBase(registry.Host+"/base:1", true)
	h.spec("base: " + registry.Host + "/base:1\nlock_file: agent.lock.json\npackages: [tool]\nchecks: [grep 1 /usr/share/tool/version]\n" +
		"steps: [{run: touch /tmp/cache/file, user: agent, cache: [/tmp/cache]}]")
	require.Contains(t, h.lock(), "+ tool 1\n")
	reference := h.build().Reference
	require.Contains(t, packagesIn(t, h.succeed("sbom", reference), "deb"), "tool 1")
	require.Contains(t, h.succeed("hosts", reference), "# apt: "+archive.URL+"\n")
}
