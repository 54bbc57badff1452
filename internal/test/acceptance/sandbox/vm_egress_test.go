package sandbox_test

import (
	"fmt"
	"maps"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
)

// The test's addresses are in a range that msb drops from DNS answers, unless there are internal hosts.
const allowList = `
  allow = [
    "api.good.test", "*.wild.test", " Mixed.Case.Test. ", "bücher.test", "web.test:80", "secure.test:tcp:443",
    "range.test:8080-8081", "datagrams.test:udp", "half.test", "198.51.100.10", "198.51.100.16/28", "198.51.100.40:tcp:8080",
    "host.microsandbox.internal:8080-8081", "172.16.0.0/12", "fc00::/7",
  ]
  deny           = ["bad.wild.test", "*.evil.wild.test", "half.test:80", "198.51.100.20", "198.51.100.21:80", "host:8081"]
  internal_hosts = ["wiki.corp.test"]
`

var allowListVerdicts = verdicts{
	"api.good.test:443": true, "api.good.test:80": true, "api.good.test:9000": true, "API.Good.Test:8080": true,
	"good.test:443": false, "sub.api.good.test:443": false, "xapi.good.test:80": false, "api.good.test.other.test:80": false,
	"wild.test:443": true, "a.wild.test:443": true, "a.b.c.wild.test:80": true, "notwild.test:80": false,
	"bad.wild.test:443": false, "bad.wild.test:80": false, "sub.bad.wild.test:80": true,
	"evil.wild.test:443": false, "x.evil.wild.test:443": false, "x.y.evil.wild.test:8080": false, "devil.wild.test:80": true, "xn--bcher-kva.wild.test:443": true,
	"mixed.case.test:80": true, "xn--bcher-kva.test:80": false, "xn--bcher-kva.test:443": false, "bucher.test:80": false,
	"web.test:80": true, "web.test:443": false, "web.test:8080": false,
	"secure.test:443": true, "secure.test:80": false,
	"range.test:8080": true, "range.test:8081": true, "range.test:9000": false, "range.test:80": false,
	"datagrams.test:80": false, "half.test:80": false, "half.test:443": false,
	"wiki.corp.test:443": true, "mail.corp.test:443": false, "other.test:443": false, "other.test:80": false,
	"198.51.100.10:80": true, "198.51.100.10:9000": true, "198.51.100.11:80": false, "198.51.100.11:443": false,
	"198.51.100.15:80": false, "198.51.100.16:80": true, "198.51.100.31:8080": true, "198.51.100.32:80": false,
	"198.51.100.20:80": false, "198.51.100.21:80": false, "198.51.100.21:8080": true,
	"198.51.100.40:8080": true, "198.51.100.40:80": false,
	"host.microsandbox.internal:8080": true, "host.microsandbox.internal:8081": false, "host.microsandbox.internal:80": false,
}

func with(base, more verdicts) verdicts {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func TestVMEgress(t *testing.T) {
	onEachVMHost(t, oldest, func(m *vmModule) {
		t := m.t
		policy := func(rules string) {
			m.main(`
resource "msb_egress_policy" "dev" {
  dns_servers = [%q]
  %s
}
resource "msb_sandbox" "dev" {
  name   = "dev"
  image  = %q
  egress = msb_egress_policy.dev.policy
}`, internet.DNS, rules, m.Image)
		}

		m.step("an allow list, with no secret and so no TLS interception")
		policy(allowList)
		m.askEgressAllows(allowListVerdicts)
		m.Apply()
		m.requireActive()
		m.assertVerdicts(allowListVerdicts)

		m.step("what a host rule does not stop there")
		shared := netip.AddrFrom4(m.internet.Address("api.good.test"))
		m.guest(fmt.Sprintf(`curl -sk https://api.good.test/fronted -H 'Host: other.test'
			curl -s http://%s/by-address; curl -sk --resolve other.test:443:%[1]s https://other.test/other-sni; true`, shared))
		fronted, _ := m.internet.Saw("/fronted")
		assert.Equal(t, "other.test", fronted.Host, "the guide says that msb cannot see this header")
		_, arrived := m.internet.Saw("/by-address")
		assert.False(t, arrived, "msb reads the Host header of plain HTTP")
		_, arrived = m.internet.Saw("/other-sni")
		assert.False(t, arrived)

		m.step("the public internet, less what is denied")
		policy(`allow = ["*", "172.16.0.0/12"]
  deny = ["bad.test", "*.evil.test", "bücher.test", "198.51.100.20", "public:9000"]`)
		open := verdicts{
			"any.test:443": true, "other.test:80": true, "198.51.100.11:80": true, "sub.bad.test:80": true,
			"bad.test:443": false, "x.evil.test:80": false, "198.51.100.20:80": false, "any.test:9000": false, "host.microsandbox.internal:80": false,
			"xn--bcher-kva.test:80": false, "xn--bcher-kva.test:443": false,
		}
		m.askEgressAllows(open)
		assertAll(t, m.Apply(), "will be restarted", "allow + public", "its disk is kept")
		m.assertVerdicts(open)

		m.step("a tightened policy, strict and with limits")
		policy(`internal_hosts = ["api.good.test"]
  strict = true
  upstream_ca_certs = [file("ca.pem")]
  rate_limit = { upload = "10M", download = "20M", upload_packets = 5000, download_packets = 6000, connections = 50 }`)
		tight := verdicts{"api.good.test:443": true, "api.good.test:80": true, "any.test:443": false, "other.test:80": false, "198.51.100.11:80": false}
		m.askEgressAllows(tight)
		m.Apply()
		m.assertVerdicts(tight)
		m.guest(`curl -s https://api.good.test/strict-https -H 'Host: other.test'; curl -s http://api.good.test/strict-http -H 'Host: other.test'; true`)
		for _, path := range []string{"/strict-https", "/strict-http"} {
			_, arrived = m.internet.Saw(path)
			assert.False(t, arrived, path)
		}

		m.destroy()
		require.Empty(t, m.listed("ls"))
		m.step("done")
	})
}
