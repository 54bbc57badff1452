// Package outbound is how a build reaches the network from this host: CA certificates, proxies
// and registry logins. None of it is part of an image or of its hash.
package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	mozilla "golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// MaxSecretSize is BuildKit's limit on a secret, which is how the certificates travel.
const MaxSecretSize = 500 << 10

// Network is one host's way out.
type Network struct {
	// CAFiles hold extra CA certificates. Nil means those that the environment names.
	CAFiles []string
	// Logins come before Docker's configuration and its helpers.
	Logins []Login
}

// CABundle is the extra CA certificates as PEM, each once. Nothing else in their files, such
// as a private key, is passed on.
func (n Network) CABundle() ([]byte, error) {
	files, explicit := n.CAFiles, n.CAFiles != nil
	if !explicit {
		files = []string{os.Getenv("SSL_CERT_FILE"), os.Getenv("NODE_EXTRA_CA_CERTS")}
	}
	var bundle []byte
	seen := map[string]bool{}
	for _, file := range files {
		rest, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) && !explicit {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read CA certificates (%w): correct the provider's ca_files, SSL_CERT_FILE or NODE_EXTRA_CA_CERTS", err)
		}
		if text, err := lexical.DecodeText(rest); err == nil {
			rest = []byte(text)
		}
		found := false
		for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
			if block.Type != "CERTIFICATE" {
				continue
			}
			if found = true; !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
			}
		}
		if explicit && !found {
			return nil, fmt.Errorf("%s holds no PEM certificate. Convert a DER file with: openssl x509 -inform der -in FILE -out FILE.pem", file)
		}
	}
	if len(bundle) > MaxSecretSize {
		return nil, errors.New("the extra CA certificates exceed 500 KiB: name only your own in the provider's ca_files")
	}
	return bundle, nil
}

// PublicRoots is the authorities that Mozilla trusts without a condition, as PEM.
var PublicRoots = sync.OnceValue(func() (roots []byte) {
	for root := range mozilla.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
})

// Transport trusts the system's and the extra certificates, and uses the environment's proxy.
func (n Network) Transport() (*http.Transport, error) {
	bundle, err := n.CABundle()
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(bundle)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	transport.ResponseHeaderTimeout = time.Minute
	return transport, nil
}

// ProxyNames are the proxy variables, in lower case.
var ProxyNames = []string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"}

// Proxies is the proxy variables that are set, by their names in lower case.
func Proxies() map[string]string {
	proxies := map[string]string{}
	for _, name := range ProxyNames {
		for _, spelling := range []string{name, strings.ToUpper(name)} {
			if value := os.Getenv(spelling); value != "" {
				proxies[name] = value
			}
		}
	}
	return proxies
}

// LoopbackProxy is the first proxy variable that names this machine's loopback, and that host.
func LoopbackProxy() (variable, host string) {
	for _, name := range ProxyNames {
		address := Proxies()[name]
		// What is before the host may be a password that url.Parse refuses.
		address = address[strings.LastIndex(address, "@")+1:]
		if _, rest, hasScheme := strings.Cut(address, "://"); hasScheme {
			address = rest
		}
		if parsed, err := url.Parse("//" + address); err == nil && name != "no_proxy" {
			ip := net.ParseIP(parsed.Hostname())
			if strings.EqualFold(parsed.Hostname(), "localhost") || ip.IsLoopback() || ip.IsUnspecified() {
				return strings.ToUpper(name), parsed.Hostname()
			}
		}
	}
	return "", ""
}

// proxyPassword reads the text itself, because url.Parse refuses or respells what curl and apt take.
var proxyPassword = lexical.Pattern(`^(?:\w+://[^:]*:(.+)|[^:/]*:([^/].*))@`)

// ProxyPasswords is the passwords in the proxy variables, as they are written there and decoded.
func ProxyPasswords() []string {
	var passwords []string
	for _, address := range Proxies() {
		if found := proxyPassword().FindStringSubmatch(address); found != nil {
			written := found[1] + found[2]
			passwords = append(passwords, written)
			if decoded, err := url.PathUnescape(written); err == nil && decoded != written {
				passwords = append(passwords, decoded)
			}
		}
	}
	return passwords
}
