// Package internet stands in for the outside, on a host that has loopback and no other network.
// It answers on all of 198.51.100.0/24, a range for documentation, and gives each name an address
// from .100 up.
package internet

import (
	"bytes"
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
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is the address of the resolver.
const DNS = "127.0.0.53"

// Internet serves HTTPS on ports 443 and 8443, and HTTP on ports 80, 8080, 8081 and 9000, for every name.
type Internet struct {
	// CA signs the certificate that HTTPS shows for any name.
	CA string

	servers []io.Closer

	mu       sync.Mutex
	names    []string
	handlers map[string]http.Handler
	requests []Request
}

// Request is what a server saw. One that was cut short leaves none.
type Request struct {
	Method, Host, Path, Query string
	Header                    http.Header
	Body                      string
}

// Start adds the routes and starts the servers. It needs root in the network namespace, which it
// changes for good.
func Start() (*Internet, error) {
	return start("ip link add outside type dummy && ip addr add 198.51.100.1/24 dev outside && ip link set outside up && " +
		"ip route add local 198.51.100.0/24 dev lo && ip route add default dev outside")
}

// StartOnLoopback is Start with no default route, which only msb needs. Not every kernel has the device for one.
func StartOnLoopback() (*Internet, error) { return start("ip addr add 198.51.100.1/24 dev lo") }

func start(setUp string) (*Internet, error) {
	if output, err := exec.Command("sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; "+setUp).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("adding the routes: %w: %s", err, output)
	}
	n := &Internet{handlers: map[string]http.Handler{}}
	if err := n.listen(); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// ResolveOn gives the resolver an address. A pod needs one that is not on its own loopback.
func (n *Internet) ResolveOn(address string) error {
	resolver, err := net.ListenPacket("udp", address+":53")
	if err != nil {
		return err
	}
	n.servers = append(n.servers, resolver)
	go n.resolve(resolver)
	return nil
}

func (n *Internet) listen() error {
	secure, err := n.tlsConfig()
	if err == nil {
		err = n.ResolveOn(DNS)
	}
	if err != nil {
		return err
	}

	for _, port := range []int{80, 443, 8080, 8081, 8443, 9000} {
		listener, err := net.Listen("tcp4", fmt.Sprintf(":%d", port))
		if err != nil {
			return err
		}
		if port == 443 || port == 8443 {
			listener = tls.NewListener(listener, secure)
		}
		server := &http.Server{Handler: http.HandlerFunc(n.serve), ErrorLog: log.New(io.Discard, "", 0)}
		n.servers = append(n.servers, server)
		go func() { _ = server.Serve(listener) }()
	}
	return nil
}

// Close stops the servers.
func (n *Internet) Close() {
	for _, server := range n.servers {
		_ = server.Close()
	}
}

// Handle gives handler the requests whose Host header is host. Other hosts say "answered".
func (n *Internet) Handle(host string, handler http.Handler) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[host] = handler
}

func (n *Internet) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	n.mu.Lock()
	n.requests = append(n.requests, Request{r.Method, r.Host, r.URL.Path, r.URL.RawQuery, r.Header.Clone(), string(body)})
	handler := n.handlers[r.Host]
	n.mu.Unlock()
	if handler == nil {
		_, _ = io.WriteString(w, "answered\n")
		return
	}
	// The length is known now, and CGI takes no chunked body.
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	handler.ServeHTTP(w, r)
}

// Requests gives all that have arrived, in order.
func (n *Internet) Requests() []Request {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.requests)
}

// Saw gives the last request for path, if one arrived.
func (n *Internet) Saw(path string) (Request, bool) {
	for _, request := range slices.Backward(n.Requests()) {
		if request.Path == path {
			return request, true
		}
	}
	return Request{}, false
}

// Names are all that have an address: those that the resolver or Address was asked for.
func (n *Internet) Names() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.names)
}

// Address is what the resolver answers for name.
func (n *Internet) Address(name string) [4]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if !slices.Contains(n.names, name) {
		n.names = append(n.names, name)
	}
	return [4]byte{198, 51, 100, byte(100 + slices.Index(n.names, name))}
}

func (n *Internet) resolve(conn net.PacketConn) {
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
				Body:   &dnsmessage.AResource{A: n.Address(q.Name.String())},
			}}
		}
		if answer, err := message.Pack(); err == nil {
			_, _ = conn.WriteTo(answer, from)
		}
	}
}

func (n *Internet) tlsConfig() (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, NotBefore: from, NotAfter: until, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	if err != nil {
		return nil, err
	}
	n.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "test server"}, NotBefore: from, NotAfter: until}
		if hello.ServerName != "" {
			leaf.DNSNames = []string{hello.ServerName}
		}
		der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}, nil
}
