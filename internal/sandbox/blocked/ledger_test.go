package blocked

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

var began = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func refusal(second int, text string) string {
	return began.Add(time.Duration(second)*time.Second).Format(time.RFC3339Nano) + " DEBUG microsandbox_network::dns: " + text + "\n"
}

func lookUp(second int, name string) string {
	return refusal(second, "DNS query denied by network policy domain="+name)
}

func (v *vm) rotate() {
	for age := 2; age >= 0; age-- {
		_ = os.Rename(v.path(age), v.path(age+1))
	}
}

func (v *vm) keep() {
	_, err := v.Keep(v.t.Context())
	require.NoError(v.t, err)
}

// The log is cut at any byte, rotated, emptied and replaced, and read by a monitor that may have been killed.
func TestEachRefusalCountsOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(testenv.Rounds(5, 200)) {
		random, v, written, unread := rand.New(rand.NewPCG(seed, 0)), newVM(t), 0, 0
		var seen msb.LogCursor
		for second := range 80 {
			text := refusal(second, "idle"+strings.Repeat(fmt.Sprint(" ", second), random.IntN(130)))
			if random.IntN(3) == 0 {
				text, written = lookUp(second, "a.test"), written+1
			}
			cut := random.IntN(len(text))
			write := func(part string) {
				v.log(part)
				require.NoError(t, os.Chtimes(v.path(0), time.Time{}, began.Add(time.Duration(second)*time.Second)))
			}
			if write(text[:cut]); cut > 0 && cut < len(text)-30 && unread < 2 && random.IntN(4) == 0 {
				v.rotate()
				unread++
			}
			write(text[cut:])
			switch random.IntN(12) {
			case 0:
				seen = msb.LogCursor{}
			case 1:
				v.keep()
				unread = 0
				require.NoError(t, os.Truncate(v.path(0), 0))
			case 2, 3, 4:
				var err error
				seen, err = v.KeepFrom(t.Context(), seen)
				require.NoError(t, err)
				unread = 0
			}
		}
		require.Equal(t, []string{fmt.Sprintf("a.test %d not allowed allow a.test", written)}, summary(v), "seed %d", seed)
	}
}

func TestALogThatOutrunsItsReaderIsNoticed(t *testing.T) {
	v := tallyOf(t, lookUp(0, "a.test"))
	v.keep()
	for second := 1; second < 6; second++ {
		require.Equal(t, second > 4, v.ledger().Gaps > 0)
		v.rotate()
		v.log(lookUp(second, "b.test"))
		require.NoError(t, os.Chtimes(v.path(0), time.Time{}, time.Now().Add(time.Minute)))
	}
}

func TestAFloodNeitherFillsTheDiskNorHidesTheOldOrTheNew(t *testing.T) {
	t.Parallel()
	names := testenv.Rounds(10_000, 1_000_000)
	var flood strings.Builder
	for i := range names {
		flood.WriteString(lookUp(1+i/100, fmt.Sprintf("n%d.test", i)))
	}
	v := tallyOf(t, lookUp(0, "before.test")+flood.String())
	v.keep()
	v.log(lookUp(names, "after.test"))
	v.keep()
	total, hosts := 0, map[string]bool{}
	for _, entry := range v.Entries() {
		total, hosts[entry.Host] = total+entry.Count, true
	}
	assert.Equal(t, names+2, total)
	assert.Len(t, hosts, keptFirst+keptLast+1)
	assert.True(t, hosts["before.test"] && hosts["after.test"] && hosts[FurtherNames])
	assert.Contains(t, Advice(v.Entries()), "more names than are kept")
	assert.Less(t, len(testenv.ReadFile(t, v.journal().Path(ledgerFile))), 300<<10)
}

func TestALaterVMKeepsWhatIsStillRefused(t *testing.T) {
	v := tallyOf(t, lookUp(1, "allowed.test")+lookUp(2, "still.test")+lookUp(3, "x.wild.test")+lookUp(4, "denied.wild.test")+
		refusal(5, "DNS rebind protection: response contains private IP domain=wiki.test")+
		refusal(6, `TCP egress denied by strict hostname policy sni="tls.test" dst=198.51.100.7:8443`)+
		refusal(7, "TCP egress denied by strict hostname policy dst=198.51.100.7:2222"))
	v.keep()
	require.NoError(t, os.Remove(v.path(0)))
	var problems strict.Problems
	v.Policy, problems = egress.Config{
		Allow: []string{"allowed.test:tcp:8080", "*.wild.test", "tls.test:tcp:8443", "198.51.100.7:tcp:2222"}, Deny: []string{"denied.wild.test"}, InternalHosts: []string{"wiki.test"},
	}.Policy()
	require.Empty(t, problems)
	v.Keeper.VM, v.Access.VM = "second", "second"
	v.log(lookUp(100, "still.test"))
	assert.Equal(t, []string{"still.test 2 not allowed allow still.test", "denied.wild.test 1 not allowed"}, summary(v))
	recent := v.ledger().Entries(v.Access, began.Add(time.Minute))
	require.Len(t, recent, 1)
	assert.Equal(t, [2]time.Time{began.Add(2 * time.Second), began.Add(100 * time.Second)}, [2]time.Time{recent[0].First, recent[0].Last})
	assert.Equal(t, began.Add(time.Second), v.ledger().Since)
}
