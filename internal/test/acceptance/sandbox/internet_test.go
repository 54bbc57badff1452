package sandbox_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/msb-terraform/terraform-provider-msb/internal/test/testenv"
)

const testDNS = "127.0.0.53"

// internet stands in for the outside, on a VM host that has no other network. It answers on all
// of 198.51.100.0/24, a range for documentation, and gives each name an address from .100 up.
type internet struct {
	// CA signs the certificate that port 443 shows for any name.
	CA string

	mu       sync.Mutex
	names    []string
	requests map[string]request
}

// request is what a server saw.
type request struct{ Host, Authorization, Query string }

func startInternet(t *testing.T) *internet {
	setUp := "ip link add outside type dummy && ip addr add 198.51.100.1/24 dev outside && ip link set outside up && " +
		"ip route add local 198.51.100.0/24 dev lo && ip route add default dev outside"
	result := testenv.Run(t, exec.Command("sh", "-c", setUp))
	require.Zero(t, result.Status, result.Text())

	n := &internet{requests: map[string]request{}}
	resolver, err := net.ListenPacket("udp", testDNS+":53")
	require.NoError(t, err)
	t.Cleanup(func() { _ = resolver.Close() })
	go n.resolve(resolver)

	secure := n.tlsConfig(t)
	for _, port := range []int{80, 443, 8080, 8081, 9000} {
		listener, err := net.Listen("tcp4", fmt.Sprintf(":%d", port))
		require.NoError(t, err)
		if port == 443 {
			listener = tls.NewListener(listener, secure)
		}
		server := &http.Server{Handler: n, ErrorLog: log.New(io.Discard, "", 0)}
		t.Cleanup(func() { _ = server.Close() })
		go func() { _ = server.Serve(listener) }()
	}
	return n
}

func (n *internet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests[r.URL.Path] = request{r.Host, r.Header.Get("Authorization"), r.URL.RawQuery}
	_, _ = io.WriteString(w, "answered\n")
}

// saw gives the request for path, if one arrived.
func (n *internet) saw(path string) (request, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen, arrived := n.requests[path]
	return seen, arrived
}

func (n *internet) address(name string) [4]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if !slices.Contains(n.names, name) {
		n.names = append(n.names, name)
	}
	return [4]byte{198, 51, 100, byte(100 + slices.Index(n.names, name))}
}

func (n *internet) resolve(conn net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(buffer[:size]) != nil || len(message.Questions) != 1 {
			continue
		}
		message.Response, message.RecursionAvailable, message.Additionals = true, true, nil
		if q := message.Questions[0]; q.Type == dnsmessage.TypeA {
			message.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 3600},
				Body:   &dnsmessage.AResource{A: n.address(q.Name.String())},
			}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}

func (n *internet) tlsConfig(t *testing.T) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	require.NoError(t, err)
	n.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "test server"}, NotBefore: from, NotAfter: until}
		if hello.ServerName != "" {
			leaf.DNSNames = []string{hello.ServerName}
		}
		der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}
}
