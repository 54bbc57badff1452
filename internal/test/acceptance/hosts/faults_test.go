package hosts_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestAHostThatCannotBeReachedRemovesNothingFromTheState(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	l.main(onHost, big.Address())
	l.Apply()
	requireKept := func(words string, runs ...[]string) {
		t.Helper()
		for _, args := range runs {
			testenv.RequireAll(t, l.Fail(args...), "cannot reach the host ssh://root@big", words)
		}
		require.Equal(t, []string{"msb_sandbox.dev", "msb_volume.data"}, l.inState())
	}
	all := [][]string{{"plan"}, {"apply", "-auto-approve", "-refresh-only"}, {"destroy", "-auto-approve"}, {"destroy", "-auto-approve", "-refresh=false"}}

	heal := big.Partition(true)
	requireKept("Connection refused", all...)
	assert.Regexp(t, `(?s)^failed +host +cannot reach.*Connection refused`, l.CLI("doctor", "--host", big.Address()).Stdout)
	assert.Equal(t, 125, l.CLI("exec", "--host", big.Address(), "dev", "--", "true").Status)
	heal()

	heal = big.Partition(false)
	requireKept("timed out", all[2])
	heal()

	t.Log("its disk is not mounted")
	big.Sh(`mount -t tmpfs tmpfs "$1"`, big.Store.Home)
	assert.Contains(t, l.Fail(all[2]...), "Check that its disk is mounted")
	big.Sh(`umount --lazy "$1"`, big.Store.Home)
	l.RequireEmptyPlan()

	big.NewKey()
	requireKept("HOST IDENTIFICATION HAS CHANGED", all...)
	assert.Equal(t, []string{"data"}, volumesOn(t, big))

	t.Log("nobody is asked about a new key, even at a terminal")
	l.ssh.Configure("Host stranger\n  HostName %s", strings.TrimSuffix(big.Listens, ":22"))
	assert.Contains(t, l.Terminal("ls", "--host", "ssh://stranger").Await("status 1"), "Host key verification failed")
}

func TestOneOfFiveHostsIsDown(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	var five []*testenv.SSHHost
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		five = append(five, l.ssh.NewHost(name))
	}
	l.main(`
resource "msb_sandbox" "agent" {
  for_each = toset(["a", "b", "c", "d", "e"])
  host     = "ssh://${each.key}"
  name     = "dev"
  image    = "none:1"
  enabled  = false
}`)
	l.Apply()
	five[2].Partition(true)
	l.edit("none:1", "none:2")
	failure := l.Try("apply", "-auto-approve").Stderr
	assert.Equal(t, []string{"ssh://c"}, slices.Compact(regexp.MustCompile(`ssh://\w`).FindAllString(failure, -1)))
	l.Run("apply", "-auto-approve", `-target=msb_sandbox.agent["a"]`, `-target=msb_sandbox.agent["b"]`, `-target=msb_sandbox.agent["d"]`, `-target=msb_sandbox.agent["e"]`)
	for i, h := range five {
		assert.Equal(t, i != 2, strings.Contains(testenv.ReadFile(t, recordOn(h)), "none:2"), h.Name)
	}
	assert.Len(t, l.inState(), 5)
}

func TestAPartitionInTheMiddleOfAnApply(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	big.SetMsb(big.Store.Behind(t, `[ "$1 $2" != "volume create" ] || { "$real" "$@"; touch ~/made; exec sleep 600; }`))
	l.main(onHost, big.Address())
	applied := make(chan testenv.Result)
	go func() { applied <- l.Try("apply", "-auto-approve") }()
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.FileExists(t, big.Home+"/made") }, 2*time.Minute, 20*time.Millisecond)
	heal := big.Partition(false)
	assert.Contains(t, (<-applied).Text(), "the connection to the host ssh://root@big was lost")
	requireIdle(t, big)

	heal()
	big.SetMsb(big.Store.Bootless(t))
	l.Apply()
	l.RequireEmptyPlan()
	l.destroy()
	assert.Empty(t, volumesOn(t, big))
}

func TestALoginThatIsNotPlain(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	ls := func() testenv.Result { return l.CLI("ls", "--host", big.Address()) }
	requireWorks := func() {
		t.Helper()
		require.Equal(t, testenv.Result{Stdout: "NAME  IMAGE  OWNER  PORTS  SESSIONS  STATE\n"}, ls())
	}

	big.Sh(`mkdir "$1/.cache" && mount -t tmpfs -o size=1M tmpfs "$1/.cache"`, big.Home)
	testenv.RequireAll(t, ls().Text(), "No space left on device", "make room there")
	big.Sh(`umount --lazy "$1/.cache"`, big.Home)

	testenv.WriteFiles(t, big.Home, map[string]string{
		"banner":                   strings.Repeat("Authorised users only\n", 300),
		".bashrc":                  `echo Welcome; echo oops >&2; head -c 200000 /dev/urandom; printf '\033[1mno line break'`,
		".config/fish/config.fish": "echo Welcome to fish",
	})
	requireWorks()
	fish, err := exec.LookPath("fish")
	require.NoError(t, err)
	big.SetShell(fish)
	requireWorks()

	t.Log("a program that is damaged is sent again")
	// The kernel refuses to write to a program until the last thread that ran it has gone, so a new file takes its place.
	big.Sh(`head -c 1M "$1" >"$1.cut" && chmod 700 "$1.cut" && mv -f "$1.cut" "$1"`, programsOn(t, big)[0])
	requireWorks()

	big.SetShell("/usr/sbin/nologin")
	assert.Contains(t, ls().Text(), "This account is currently not available")
	big.SetShell("/bin/sh")

	t.Log("the store's disk is full")
	big.Sh(`mkdir -p "$1" && mount -t tmpfs -o size=64k tmpfs "$1" && ! cat /dev/zero >"$1/filler"`, big.Store.Home)
	l.main(onHost, big.Address())
	assert.Regexp(t, `on ssh://root@big: .*(?i)(no space left|disk is full)`, l.Fail("apply", "-auto-approve"))

	require.NoError(t, os.Remove(big.Home+"/.local/bin/msb"))
	assert.Regexp(t, `failed +msb +.*install`, l.CLI("doctor", "--host", big.Address()).Text())
}

func TestAHostOfAnotherArchitecture(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	big := l.ssh.NewHost("big")
	other := map[string]string{"amd64": "aarch64", "arm64": "x86_64"}[runtime.GOARCH]
	testenv.WriteFiles(t, big.Home, map[string]string{"uname": "#!/bin/sh\necho Linux " + other})
	big.Sh(`chmod +x "$1/uname" && mount --bind "$1/uname" "$(command -v uname)"`, big.Home)
	testenv.RequireAll(t, l.CLI("ls", "--host", big.Address()).Text(), "is no release", "GOOS=linux GOARCH=", "host_program")
	assert.Contains(t, l.CLI("ls", "--host", big.Address(), "--host-program", testenv.Provider(t)).Text(), "is built for linux/"+runtime.GOARCH)
	assert.Empty(t, programsOn(t, big))
}

func TestTwoCallersOfDifferentVersions(t *testing.T) {
	t.Parallel()
	older := newLaptop(t)
	big, newer := older.ssh.NewHost("big"), laptopWith(t, older.ssh)
	plugins := testenv.Dir(t)
	build := exec.Command("go", "build", "-ldflags=-w -X main.version=9.0.0", "-o", plugins+"/terraform-provider-msb", ".")
	build.Dir = testenv.Root()
	require.Equal(t, testenv.Result{}, testenv.Run(t, build))
	newer.Write("terraformrc", fmt.Sprintf("provider_installation {\n dev_overrides {\n %q = %q\n }\n}", "registry.terraform.io/msb-terraform/msb", plugins))
	newer.Env = append(newer.Env, "TF_CLI_CONFIG_FILE="+newer.Path("terraformrc"))

	unused := filepath.Join(".cache/terraform-provider-msb/programs", strings.Repeat("0", 64))
	testenv.WriteFiles(t, big.Home, map[string]string{unused + "/terraform-provider-msb": "old"})
	require.NoError(t, os.Chtimes(filepath.Join(big.Home, unused), time.Time{}, time.Now().AddDate(0, -1, 0)))

	older.main(onHost, big.Address())
	newer.main(onHost, big.Address())
	older.Apply()
	assert.Contains(t, newer.Fail("apply", "-auto-approve"), "take_over")
	var versions []string
	for _, program := range programsOn(t, big) {
		versions = append(versions, testenv.Run(t, exec.Command(program, "version")).Text())
	}
	assert.ElementsMatch(t, []string{"terraform-provider-msb version 9.0.0", older.CLI("version").Text()}, versions)
	older.RequireEmptyPlan()

	record := regexp.MustCompile(`"version": ?1`).ReplaceAllString(testenv.ReadFile(t, recordOn(big)), `"version": 2`)
	require.NoError(t, os.WriteFile(recordOn(big), []byte(record), 0o600))
	assert.Contains(t, older.Fail("destroy", "-auto-approve"), "upgrade terraform-provider-msb")
	assert.Equal(t, record, testenv.ReadFile(t, recordOn(big)))
}
