package blocked

import (
	"errors"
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

// vm is a sandbox with a log that the test writes.
type vm struct {
	Keeper
	Access
	t *testing.T
}

func newVM(t *testing.T) *vm {
	client, err := msb.New(msb.Local(), "", t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(client.Sandboxes.LogDir("dev"), 0o700))
	return &vm{Keeper{client, "dev", "first"}, Access{VM: "first"}, t}
}

func (v *vm) path(age int) string {
	return strings.TrimSuffix(fmt.Sprintf("%s/runtime.log.%d", v.Msb.Sandboxes.LogDir("dev"), age), ".0")
}

func (v *vm) log(text string) {
	file, err := os.OpenFile(v.path(0), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(v.t, err)
	_, err = file.WriteString(text)
	require.NoError(v.t, errors.Join(err, file.Close()))
}

func (v *vm) ledger() *Ledger {
	l, err := v.Read()
	require.NoError(v.t, err)
	return l
}

func (v *vm) Entries() []Entry { return v.ledger().Entries(v.Access, time.Time{}) }

func tallyOf(t *testing.T, log string, secrets ...microvm.Secret) *vm {
	v := newVM(t)
	v.Secrets = secrets
	v.log(log)
	return v
}

func summary(v *vm) (lines []string) {
	for _, e := range v.Entries() {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Host, " ", e.Count, " ", e.Reason, " ", e.Secret, " ", e.Suggestion.Attribute, " ", e.Suggestion.Entry)), " "))
	}
	return lines
}

func TestARecordedLog(t *testing.T) {
	recorded, err := os.ReadFile("testdata/msb-0.7.2.txt")
	require.NoError(t, err)
	tally := tallyOf(t, string(recorded), microvm.Secret{Name: "TOKEN"})
	assert.Equal(t, []string{
		"(not a host name) 1 not allowed",
		"sni.test 1 not allowed allow sni.test",
		"other.test 1 placeholder TOKEN passthrough_hosts other.test",
		"denied.test 2 not allowed allow denied.test",
	}, summary(tally))
	assert.Equal(t, "10:20:02 10:20:24", tally.ledger().Since.Format(time.TimeOnly)+" "+tally.Entries()[0].Last.Format(time.TimeOnly))

	for _, secrets := range [][]microvm.Secret{nil, {{Name: "TOKEN", Passthrough: []string{"*.other.test"}}}} {
		assert.Len(t, tallyOf(t, string(recorded), secrets...).Entries(), 3, "a later apply has ended the cut request")
	}
}

const logged = "2026-12-29T10:20:11.405465Z DEBUG microsandbox_network::engine::dns::forwarder: "

// These lines follow msb's source.
func TestTheOtherRefusals(t *testing.T) {
	assert.Equal(t, []string{"198.51.100.7:80 1 address without its name", "wiki.corp.test 1 private address internal_hosts wiki.corp.test"}, summary(tallyOf(t,
		logged+"DNS rebind protection: response contains private IP domain=wiki.corp.test\n"+
			logged+"TCP egress denied by domain policy dst=198.51.100.7:80 source=\"cache\"\n"+
			"2026-12-29T10:20:11Z DEBUG msb_krun_devices::fs: DNS query denied by network policy domain=a-file-name.test\n")))
}

func TestAGuestCannotWidenASuggestion(t *testing.T) {
	var log strings.Builder
	for _, name := range []string{"any", "*.example.com", `a.test", "any`, "a.test domain=b.test", "\x1b]0;title\a.test"} {
		log.WriteString(logged + "DNS query denied by network policy domain=" + name + "\n")
	}
	assert.Equal(t, []string{"(not a host name) 5 not allowed"}, summary(tallyOf(t, log.String())))
}

// The line with "default policy" follows the source of msb after 0.7.2.
func TestStrictModesRefusals(t *testing.T) {
	const strict = logged + "TCP egress denied by strict hostname policy "
	tally := tallyOf(t, logged+"TLS egress denied by default policy sni=a.test dst=[2001:db8::1]:443\n"+
		strict+"sni=\"b.test\" dst=198.51.100.7:8443\n"+
		strict+"sni=Some(\"c.test\") dst=[2001:db8::1]:5000\n"+
		strict+"sni=\"d.test\" dst=198.51.100.7:5432\n"+
		strict+"sni=\"e.test\" dst=198.51.100.7:80\n"+
		strict+"sni=\"f.test dst=198.51.100.7:1\" dst=198.51.100.7:2\n"+
		strict+"dst=198.51.100.7:2222\n"+
		logged+"TCP egress denied by domain policy dst=198.51.100.7:22 source=\"cache\"\n")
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
