package blocked

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/msb"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/egress"
)

func tallyOf(log string, secrets ...microvm.Secret) *Tally {
	tally := &Tally{Secrets: secrets}
	for line := range strings.Lines(log) {
		tally.Add(strings.TrimSuffix(line, "\n"))
	}
	return tally
}

func summary(tally *Tally) (lines []string) {
	for _, e := range tally.Entries() {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Host, " ", e.Count, " ", e.Reason, " ", e.Secret, " ", e.Suggestion.Attribute, " ", e.Suggestion.Entry)), " "))
	}
	return lines
}

func TestARecordedLog(t *testing.T) {
	recorded, err := os.ReadFile("testdata/msb-0.7.2.txt")
	require.NoError(t, err)
	tally := tallyOf(string(recorded), microvm.Secret{Name: "TOKEN"})
	assert.Equal(t, []string{
		"(not a host name) 1 not allowed",
		"sni.test 1 not allowed allow sni.test",
		"other.test 1 placeholder TOKEN passthrough_hosts other.test",
		"denied.test 2 not allowed allow denied.test",
	}, summary(tally))
	assert.Equal(t, "10:20:02 10:20:24", tally.Since.Format(time.TimeOnly)+" "+tally.Entries()[0].Last.Format(time.TimeOnly))

	for _, secrets := range [][]microvm.Secret{nil, {{Name: "TOKEN", Passthrough: []string{"*.other.test"}}}} {
		assert.Len(t, tallyOf(string(recorded), secrets...).Entries(), 3, "a later apply has ended the cut request")
	}
}

const logged = "2026-12-29T10:20:11.405465Z DEBUG microsandbox_network::engine::dns::forwarder: "

// These lines follow msb's source.
func TestTheOtherRefusals(t *testing.T) {
	assert.Equal(t, []string{"198.51.100.7:80 1 address without its name", "wiki.corp.test 1 private address internal_hosts wiki.corp.test"}, summary(tallyOf(
		logged+"DNS rebind protection: response contains private IP domain=wiki.corp.test\n"+
			logged+"TCP egress denied by domain policy dst=198.51.100.7:80 source=\"cache\"\n"+
			"2026-12-29T10:20:11Z DEBUG msb_krun_devices::fs: DNS query denied by network policy domain=a-file-name.test\n")))
}

func TestAGuestCannotFillTheHostOrWidenASuggestion(t *testing.T) {
	var log strings.Builder
	for _, name := range []string{"any", "*.example.com", `a.test", "any`, "a.test domain=b.test", "\x1b]0;title\a.test"} {
		log.WriteString(logged + "DNS query denied by network policy domain=" + name + "\n")
	}
	assert.Equal(t, []string{"(not a host name) 5 not allowed"}, summary(tallyOf(log.String())))

	for i := range 2 * maxEntries {
		fmt.Fprintf(&log, "%sDNS query denied by network policy domain=n%d.test\n", logged, i)
	}
	entries := tallyOf(log.String()).Entries()
	require.Len(t, entries, maxEntries+1)
	assert.Equal(t, Entry{Host: FurtherNames, Reason: msb.RefusedName, Count: maxEntries + 1, Last: entries[0].Last, Suggestion: egress.Suggestion{}}, entries[0])
}

// The line with "default policy" follows the source of msb after 0.7.2.
func TestStrictModesRefusals(t *testing.T) {
	const strict = logged + "TCP egress denied by strict hostname policy "
	tally := tallyOf(logged + "TLS egress denied by default policy sni=a.test dst=[2001:db8::1]:443\n" +
		strict + "sni=\"b.test\" dst=198.51.100.7:8443\n" +
		strict + "sni=Some(\"c.test\") dst=[2001:db8::1]:5000\n" +
		strict + "sni=\"d.test\" dst=198.51.100.7:5432\n" +
		strict + "sni=\"e.test\" dst=198.51.100.7:80\n" +
		strict + "sni=\"f.test dst=198.51.100.7:1\" dst=198.51.100.7:2\n" +
		strict + "dst=198.51.100.7:2222\n" +
		logged + "TCP egress denied by domain policy dst=198.51.100.7:22 source=\"cache\"\n")
	assert.Equal(t, []string{
		"(not a host name) 1 HTTPS on another port",
		"198.51.100.7:22 1 not HTTP or HTTPS",
		"198.51.100.7:2222 1 not HTTP or HTTPS",
		"a.test 1 not allowed allow a.test",
		"b.test:8443 1 HTTPS on another port allow b.test:tcp:8443",
		"c.test:5000 1 HTTPS on another port allow https://c.test:5000",
		"d.test:5432 1 HTTPS on another port",
		"e.test:80 1 HTTPS on another port",
	}, summary(tally))
	assert.Contains(t, Advice(tally.Entries()), "strict = false")
	assert.Empty(t, Advice(tally.Entries()[3:]))

	var config egress.Config
	for _, entry := range tally.Entries() {
		if entry.Suggestion.Attribute == egress.Allow {
			config.Allow = append(config.Allow, entry.Suggestion.Entry)
		}
	}
	policy, problems := config.Policy()
	require.Empty(t, problems, "a plan takes every suggestion")
	assert.Equal(t, []int{5000, 8443}, policy.OtherHTTPSPorts())
}
