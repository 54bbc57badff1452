package version_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
)

var today = time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)

func newest(t *testing.T, rules version.Rules, text string, offer version.Offer, now time.Time) string {
	wanted, err := version.Parse(rules, text)
	require.NoError(t, err, text)
	found, _ := wanted.Newest(offer, now)
	return found
}

func TestEachEcosystemsRanges(t *testing.T) {
	for rules, ecosystem := range map[version.Rules]struct {
		offered string
		chosen  map[string]string
	}{
		version.Node: {"20.9.0 20.19.0 22.2.0 22.3.0 22.12.0 24.1.0 25.0.0 26.1.0 27.0.0-rc.1", map[string]string{
			"22": "22.12.0", "v22": "22.12.0", "22.x": "22.12.0", "22.3": "22.3.0", "^22.3": "22.12.0", "~22.2": "22.2.0", ">= 18": "26.1.0", "^18 || ^20": "20.19.0", "20 - 22": "22.12.0",
			">=20.10 <22": "20.19.0", "v22.2.0": "22.2.0", "=22.2.0": "22.2.0", "lts/*": "24.1.0", "LTS/Iron": "20.19.0", "latest": "26.1.0", "node": "26.1.0", "stable": "26.1.0", "23": "",
		}},
		version.Python: {"3.1.5 3.9.1 3.10.4 3.11.2 3.12.0 3.12.7 3.14.0rc1", map[string]string{
			"3": "3.12.7", "3.1": "3.1.5", "3.10": "3.10.4", ">=3.11": "3.12.7", ">=3.9,<3.12": "3.11.2", "~=3.9": "3.12.7", "~=3.10.1": "3.10.4", "==3.11.*": "3.11.2",
			">=3.9, !=3.12.*": "3.11.2", "^3.9": "3.12.7", "~3.9": "3.9.1", "cpython@3.11": "3.11.2", "python3.10": "3.10.4",
		}},
		version.Cargo: {"1.79.0 1.80.0 1.80.1 1.96.0", map[string]string{"1.80": "1.80.1", "stable": "1.96.0", ">=1.72": "1.96.0", ">=1.79, <1.81": "1.80.1"}},
	} {
		for text, want := range ecosystem.chosen {
			assert.Equal(t, want, newest(t, rules, text, version.Offer{Versions: strings.Fields(ecosystem.offered)}, today), text)
		}
	}
}

func TestATagGoesBeforeAHigherVersion(t *testing.T) {
	offer := version.Offer{Versions: []string{"1.0.0", "1.1.0", "1.2.0", "2.0.0"}, Tags: map[string]string{"latest": "1.1.0", "stable": "1.0.0"}}
	for text, want := range map[string]string{"latest": "1.1.0", "stable": "1.0.0", "1": "1.1.0", "^1.2": "1.2.0", "2": "2.0.0"} {
		assert.Equal(t, want, newest(t, version.NPM, text, offer, today), text)
	}
}

func TestLongTermLinesFollowTheCalendar(t *testing.T) {
	offer := version.Offer{Versions: []string{"24.0.0", "25.0.0", "26.0.0", "27.0.0"}}
	for months, want := range map[int]string{0: "24.0.0", 5: "26.0.0", 16: "26.0.0", 17: "27.0.0"} {
		assert.Equal(t, want, newest(t, version.Node, "lts/*", offer, today.AddDate(0, months, 0)))
	}
}

func TestWhatIsNoVersion(t *testing.T) {
	for _, text := range []string{"", "nightly", "lts/unknown", "system", "3.13t", "pypy3.10", "22; rm -rf", "$(id)", ">=", "1.2.3.4.5.x.y", "TOKEN=abc"} {
		for _, rules := range []version.Rules{version.NPM, version.Node, version.Python, version.Cargo} {
			_, err := version.Parse(rules, text)
			assert.ErrorIs(t, err, version.ErrUnknown, text)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"22", "^22.3", ">=3.11,<4", "1 - 2 || 3", "~=3.1", "v1.2.3+a"} {
		f.Add(seed, 1)
	}
	f.Fuzz(func(t *testing.T, text string, rules int) {
		wanted, err := version.Parse(version.Rules(rules&3), text)
		if found, ok := wanted.Newest(version.Offer{Versions: []string{"1.2.3", "3.11.0", "22.3.0"}}, today); err == nil && ok {
			require.True(t, wanted.Allows(found))
		}
	})
}
