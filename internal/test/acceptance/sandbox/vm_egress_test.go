package sandbox_test

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/internet"
	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

// The test's addresses are in a range that msb drops from DNS answers, unless there are internal hosts.
const allowList = `
  allow = [
    "api.good.test", "*.wild.test", " Mixed.Case.Test. ", "bücher.test", "web.test:80", "secure.test:tcp:443",
    "range.test:8080-8081", "https://alt.test:8443", "half.test", "198.51.100.10", "198.51.100.16/28", "198.51.100.40:tcp:8080",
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
	"alt.test:8443": true, "alt.test:443": false, "half.test:80": false, "half.test:443": false,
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

		// msb takes the host's authorities from this variable, so the policy needs nothing that turns interception on.
		m.Env = append(m.Env, "SSL_CERT_FILE="+m.Path("ca.pem"))

		m.step("an allow list, with no secret and no word on strict")
		policy(`allow = ["ssh://api.good.test"]`)
		assertAll(t, m.Fail("plan"), "cannot work in strict mode", `"ADDRESS:tcp:22"`)
		policy(allowList)
		m.askEgressAllows(allowListVerdicts)
		m.Apply()
		m.requireActive()
		m.assertVerdicts(allowListVerdicts)

		m.step("an allowed name means that name")
		datagrams, banners := listenUDP(t, ":9000"), listenTCP(t, ":22")
		m.internet.Handle("far.test:443", http.HandlerFunc(tunnel))
		m.guest(fmt.Sprintf(`curl -s https://api.good.test/honest https://alt.test:8443/honest-port
			curl -s https://api.good.test/fronted https://alt.test:8443/fronted-port http://api.good.test/fronted-http -H 'Host: other.test'
			for scheme in http https; do curl -s $scheme://api.good.test/first-$scheme --next -s $scheme://api.good.test/second-$scheme -H 'Host: other.test'; done
			curl -s http://%s/by-address; curl -sk --resolve other.test:443:%[1]s https://other.test/other-sni; curl -sk https://api.good.test:9000/
			curl -s http://198.51.100.10/denied-http -H 'Host: bad.wild.test'; curl -s --resolve bad.wild.test:443:198.51.100.10 https://bad.wild.test/denied-https
			curl -s -x 198.51.100.10:8080 https://far.test/proxied; curl -s -x 198.51.100.40:8080 https://far.test/proxied-without-443
			for host in api.good.test 198.51.100.10; do
				echo $host >/dev/udp/$host/9000
				(exec 3<>/dev/tcp/$host/22; printf 'SSH-2.0-%%s\r\n' $host >&3; timeout 60 cat <&3)
			done; true`, netip.AddrFrom4(m.internet.Address("api.good.test"))))
		for path, wanted := range map[string]bool{
			"/honest": true, "/honest-port": true, "/fronted": false, "/fronted-port": false, "/fronted-http": false, "/by-address": false, "/other-sni": false,
			"/first-http": true, "/first-https": true, "/second-http": false, "/second-https": false,
			"/denied-http": false, "/denied-https": false, "/proxied": true, "/proxied-without-443": false,
		} {
			_, arrived := m.internet.Saw(path)
			assert.Equal(t, wanted, arrived, path)
		}
		assert.Equal(t, "198.51.100.10\n", datagrams(), "only a rule for an address opens UDP")
		assert.Equal(t, "SSH-2.0-198.51.100.10\r\n", banners(), "only a rule for an address opens SSH")
		report := m.msbtf("blocked", "dev")
		assert.Regexp(t, `\n198\.51\.100\.\d+:22 .* not HTTP or HTTPS\n`, report)
		assert.Regexp(t, `\napi.good.test:9000 .* HTTPS on another port\n`, report)
		assertAll(t, report, `"https://api.good.test:9000"`, "or set strict = false")

		// The long run has the clients that read these.
		m.guest(`test -s "${JAVA_TOOL_OPTIONS#*=}" && test -s /etc/msb-tls/nssdb/cert9.db && test -O ~/.pki/nssdb/pkcs11.txt && test -x /usr/local/bin/runc`)

		m.step("the public internet, less what is denied, and not strict")
		// To drop the host's authorities again, the guest rebuilds its bundle. That takes minutes under emulation.
		hostCAs := testenv.Soak()
		policy(`allow = ["*", "172.16.0.0/12"]
  deny = ["bad.test", "*.evil.test", "bücher.test", "198.51.100.20", "public:9000"]
  strict = false
  trust_host_cas = ` + strconv.FormatBool(hostCAs))
		open := verdicts{
			"any.test:443": true, "other.test:80": true, "198.51.100.11:80": true, "sub.bad.test:80": true,
			"bad.test:443": false, "x.evil.test:80": false, "198.51.100.20:80": false, "any.test:9000": false, "host.microsandbox.internal:80": false,
			"xn--bcher-kva.test:80": false, "xn--bcher-kva.test:443": false,
		}
		m.askEgressAllows(open)
		assertAll(t, m.Apply(), "will be restarted", "strict becomes false", "allow + public", "its disk is kept")
		m.assertVerdicts(open)
		m.guest(`curl -sk https://any.test/lax -H 'Host: other.test'`)
		fronted, _ := m.internet.Saw("/lax")
		assert.Equal(t, "other.test", fronted.Host, "the guide says that msb cannot see this header")
		hasHostCA := func() bool {
			const files = "/etc/ssl/certs/* /usr/local/share/ca-certificates/* /etc/pki/ca-trust/source/anchors/* /etc/msb-tls/*.*"
			return m.guest("cat "+files+" | grep -cxF "+strings.Split(m.internet.CA, "\n")[3]+" || true") != "0"
		}
		assert.Equal(t, hostCAs, hasHostCA())

		m.step("a tightened policy, strict and with limits")
		policy(`internal_hosts = ["api.good.test"]
  strict = true
  upstream_ca_certs = [file("ca.pem")]
  rate_limit = { upload = "10M", download = "20M", upload_packets = 5000, download_packets = 6000, connections = 50 }`)
		tight := verdicts{"api.good.test:443": true, "api.good.test:80": true, "any.test:443": false, "other.test:80": false, "198.51.100.11:80": false}
		m.askEgressAllows(tight)
		m.Apply()
		m.assertVerdicts(tight)
		assert.False(t, hasHostCA(), "the kept disk has lost the host's authority")
		m.guest(`curl -s https://api.good.test/strict-https -H 'Host: other.test'; curl -s http://api.good.test/strict-http -H 'Host: other.test'; true`)
		for _, path := range []string{"/strict-https", "/strict-http"} {
			_, arrived := m.internet.Saw(path)
			assert.False(t, arrived, path)
		}

		m.destroy()
		require.Empty(t, m.listed("ls"))
		m.step("done")
	})
}

// tunnel is a proxy that connects each client to the test's own HTTPS server.
func tunnel(w http.ResponseWriter, _ *http.Request) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", "127.0.0.1:443")
	if err != nil {
		return
	}
	defer server.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}

// listenUDP gives a function for the first datagram that arrives.
func listenUDP(t *testing.T, address string) func() string {
	conn, err := net.ListenPacket("udp4", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return func() string {
		require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		buffer := make([]byte, 100)
		size, _, err := conn.ReadFrom(buffer)
		require.NoError(t, err)
		return string(buffer[:size])
	}
}

// listenTCP gives a function for the first line of the first connection. It hangs up on each after one line.
func listenTCP(t *testing.T, address string) func() string {
	listener, err := net.Listen("tcp4", address)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	lines := make(chan string, 10)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			line, _ := bufio.NewReader(conn).ReadString('\n')
			lines <- line
			conn.Close()
		}
	}()
	return func() string {
		require.NotEmpty(t, lines)
		return <-lines
	}
}
