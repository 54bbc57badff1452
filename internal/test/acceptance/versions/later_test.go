package versions_test

import (
	"os"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestACreateThatWasCutShortIsKnownAsSuch(t *testing.T) {
	t.Parallel()
	for version, diagnosed := range map[string]bool{"0.7.12": false, msb.NewestKnown: true} {
		store := testenv.NewMsb(t, testenv.PinnedMsb)
		client, ctx := open(t, store.As(t, version)), t.Context()
		load(t, client)
		store.CutShortNextCreate(t)
		require.ErrorContains(t, client.Sandboxes.Create(ctx, msb.NewSandbox{Name: "a", Machine: microvm.Machine{Image: reference}}, nil), "killed by a signal")

		err := client.Sandboxes.Start(ctx, "a", nil)
		require.ErrorIs(t, err, msb.ErrIncomplete)
		assert.NotRegexp(t, "remove|replace", err.Error())
		assert.ErrorIs(t, client.Sandboxes.Modify(ctx, "a", microvm.Modification{Set: microvm.Settings{CPUs: 1}}, nil), msb.ErrIncomplete)
		if diagnosed {
			assert.ErrorIs(t, client.Sandboxes.CheckStorage(ctx, "a"), msb.ErrIncomplete)
		}
		require.NoError(t, client.Sandboxes.Remove(ctx, "a"))
		create(t, client, msb.NewSandbox{Name: "a"})
		assert.NoError(t, client.Sandboxes.CheckStorage(ctx, "a"))
	}
}

func TestAnApplyMakesAgainJustTheVolumeThatMsbCallsIncomplete(t *testing.T) {
	t.Parallel()
	store := testenv.NewMsb(t, testenv.PinnedMsb)
	later := store.As(t, msb.NewestKnown)
	w := testenv.NewWorkspace(t, later.Bootless(t))
	w.Write("main.tf", `resource "msb_volume" "a" { name = "a" }`)
	store.CutShortNextCreate(t)
	assert.Contains(t, w.Fail("apply", "-auto-approve"), "killed by a signal")
	require.Contains(t, testenv.Run(t, later.Command("volume", "create", "a")).Stderr, "incomplete")
	w.Apply()
	assert.Contains(t, testenv.Run(t, later.Command("volume", "create", "a")).Stderr, "already exists")

	client := open(t, later)
	testenv.WriteFiles(t, client.Volumes.Path("a"), map[string]string{"work": "kept"})
	require.NoError(t, client.Volumes.Finish(t.Context(), "a", 0))
	assert.FileExists(t, client.Volumes.Path("a")+"/work")
}

func TestTheDiskOfAVMThatNeverBootedIsFound(t *testing.T) {
	t.Parallel()
	client := open(t, testenv.NewMsb(t, testenv.PinnedMsb).As(t, "0.7.12"))
	load(t, client)
	create(t, client, msb.NewSandbox{Name: "a"})
	require.Contains(t, testenv.ReadFile(t, client.Sandboxes.Dir("a")+"/runtime/root-disk.json"), "upgrade-required")
	file, err := client.Sandboxes.ManagedDisk("a")
	require.NoError(t, err)
	assert.Equal(t, microvm.MiB(4096), msb.FileSize(file))
}

func TestASandboxThatNeedsARepairIsToldFromOneThatMsbUpgradesItself(t *testing.T) {
	t.Parallel()
	store, ctx := testenv.NewMsb(t, testenv.PinnedMsb), t.Context()
	earlier, macOS := open(t, store), store.AsOnMacOS(t, msb.NewestKnown)
	load(t, earlier)
	create(t, earlier, msb.NewSandbox{Name: "a"})
	require.NoError(t, open(t, store.As(t, msb.NewestKnown)).Sandboxes.CheckStorage(ctx, "a"))

	client := open(t, macOS)
	assert.ErrorContains(t, client.Sandboxes.CheckStorage(ctx, "a"), "Run `msb self repair --sandbox a`")
	assert.ErrorIs(t, client.Sandboxes.Start(ctx, "a", nil), msb.ErrNeedsRepair)
	macOS.Run(t, "self", "repair", "--sandbox", "a")
	assert.NoError(t, client.Sandboxes.CheckStorage(ctx, "a"))
	assert.ErrorContains(t, client.Sandboxes.Start(ctx, "a", nil), "failed to start", "only KVM is missing")
}

func TestAnImageThatAnEarlierMsbLoadedStillBootsUnderItsDigest(t *testing.T) {
	t.Parallel()
	store := testenv.NewMsb(t, testenv.PinnedMsb)
	load(t, open(t, store))
	digest, later := store.Images(t)[reference], store.As(t, "0.8.2")
	require.Contains(t, testenv.Run(t, later.WithoutKVM(t).Command("create", reference, "--name=a", "--pull=never")).Stderr, "image not cached")

	// The image's name is also one on Docker Hub, which must not be asked for it.
	offline := later.Behind(t, `case "$*" in pull* | *--pull=if-missing*) echo "error: this test may not pull" >&2; exit 1 ;; esac`)
	assert.Equal(t, digest, create(t, open(t, offline), msb.NewSandbox{Name: "a"}).ImageDigest)
	assert.Equal(t, map[string]string{reference: digest}, store.Images(t))
	assert.ErrorContains(t, open(t, offline).Sandboxes.Create(t.Context(), msb.NewSandbox{Name: "b", Machine: microvm.Machine{Image: "absent:1"}}, nil), "msb has no image")
}

func TestAnImageFromARegistryIsCheckedThereAndAMovedTagDoesNotBoot(t *testing.T) {
	t.Parallel()
	registry, store := testenv.NewRegistry(t), testenv.NewMsb(t, testenv.PinnedMsb)
	pushed := registry.Host + "/" + reference
	require.NoError(t, crane.Push(smallImage(t), pushed))
	configure(t, store, `{"registries": {"hosts": {%q: {"insecure": true}}}}`, registry.Host)
	store.LogIn(t)
	// With a login, a pull always asks the registry.
	later := store.Behind(t, `[ "$1" != pull ] || set -- "$@" --force`).As(t, "0.8.2")
	client := open(t, later)
	require.NoError(t, client.Images.Pull(t.Context(), pushed))
	sandbox := msb.NewSandbox{Name: "a", Machine: microvm.Machine{Image: pushed}}
	require.ErrorContains(t, client.Sandboxes.Create(t.Context(), sandbox, nil), "failed to start")
	assert.Equal(t, store.Images(t)[pushed], inspect(t, client, "a").ImageDigest)

	require.NoError(t, crane.Push(testenv.SmallImage(t, v1.Config{}, map[string]string{"other": "text"}), pushed))
	sandbox.Name = "b"
	require.ErrorContains(t, client.Sandboxes.Create(t.Context(), sandbox, nil), "now has another image of that name")
	_, err := os.Stat(client.Sandboxes.Dir("b"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestTheProfileMultiTenantTakesAHigherLimitFromTheVersionThatKeepsIt(t *testing.T) {
	t.Parallel()
	sandbox := msb.NewSandbox{Name: "a", Machine: microvm.Machine{Network: microvm.Network{Limits: microvm.RateLimits{Connections: 2000}}}}
	store, old := testenv.NewMsb(t, testenv.PinnedMsb), testenv.NewMsb(t, "0.6.18")
	for _, each := range []testenv.Msb{store, old} {
		configure(t, each, `{"deployment_profile": "multi-tenant"}`)
	}
	assert.ErrorContains(t, open(t, old).CheckSandbox(t.Context(), sandbox.Machine, sandbox.Settings), "more than 256 connections")
	client := open(t, store)
	load(t, client)
	assert.Equal(t, sandbox.Network.Limits, create(t, client, sandbox).Network.Limits)
}
