package versions_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/store/usage"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

func TestTheImageOfASnapshotIsInUse(t *testing.T) {
	t.Parallel()
	for version, from := range map[string]string{testenv.PinnedMsb: "--from-sandbox", "0.6.18": "--from"} {
		store := testenv.NewMsb(t, version)
		if version == testenv.PinnedMsb {
			configure(t, store, `{"paths": {"snapshots": %q}}`, testenv.Dir(t))
		}
		client := open(t, store)
		inUse := func() []string {
			users, err := usage.Reader{Msb: client}.Images(t.Context())
			require.NoError(t, err)
			return slices.Collect(maps.Keys(users))
		}
		load(t, client)
		digest := create(t, client, msb.NewSandbox{Name: "a"}).ImageDigest
		store.WithoutKVM(t).Run(t, "snapshot", "create", "backup", from, "a")
		store.Run(t, "rm", "a")
		assert.Equal(t, []string{digest}, inUse(), version)
		store.Run(t, "snapshot", "rm", map[string]string{testenv.PinnedMsb: "a:backup", "0.6.18": "backup"}[version])
		assert.Empty(t, inUse(), version)
	}
}
