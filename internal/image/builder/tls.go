package builder

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/buildkit/client"
)

// TLS is the files for a buildkitd that listens on TCP.
type TLS struct {
	CAFile, CertFile, KeyFile, ServerName string
}

const tlsSettings = "the provider's buildkit_tls, the --tls flags or BUILDKIT_TLS_DIR"

// orEnvironment reads the files of BUILDKIT_TLS_DIR, under the names that Docker or cert-manager gives them.
func (t TLS) orEnvironment() TLS {
	dir := os.Getenv("BUILDKIT_TLS_DIR")
	if dir == "" || t.CAFile+t.CertFile+t.KeyFile != "" {
		return t
	}
	names := []string{"ca.pem", "cert.pem", "key.pem"}
	if _, err := os.Stat(filepath.Join(dir, "tls.crt")); err == nil {
		names = []string{"ca.crt", "tls.crt", "tls.key"}
	}
	return TLS{filepath.Join(dir, names[0]), filepath.Join(dir, names[1]), filepath.Join(dir, names[2]), t.ServerName}
}

// Check reads the files, so that a mistake in them is not reported as a failure of the network.
func (t TLS) Check() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("a client certificate and its key go together: give both in " + tlsSettings)
	}
	if t.CertFile != "" {
		if _, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile); err != nil {
			return fmt.Errorf("cannot use the client certificate %s (%w): give it and its own key, as PEM files, in %s", t.CertFile, err, tlsSettings)
		}
	}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err == nil && !strings.Contains(string(pem), "BEGIN CERTIFICATE") {
			err = errors.New(t.CAFile + " holds no certificate")
		}
		if err != nil {
			return fmt.Errorf("cannot use the builder's CA (%w): give it as a PEM file in %s", err, tlsSettings)
		}
	}
	return nil
}

func (t TLS) options(address string) ([]client.ClientOpt, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" {
		return nil, fmt.Errorf("%q is not a builder's address: write it like unix:///run/buildkit/buildkitd.sock, tcp://HOST:1234, docker-container://NAME, docker or private", address)
	}
	if t = t.orEnvironment(); t == (TLS{}) || parsed.Scheme != "tcp" {
		return nil, nil
	}
	server := cmp.Or(t.ServerName, parsed.Hostname())
	options := []client.ClientOpt{client.WithServerConfigSystem(server)}
	if t.CAFile != "" {
		options = []client.ClientOpt{client.WithServerConfig(server, t.CAFile)}
	}
	if t.CertFile != "" {
		options = append(options, client.WithCredentials(t.CertFile, t.KeyFile))
	}
	return options, t.Check()
}

// fix is empty for a failure that TLS has no part in. gRPC keeps only the text of the cause.
func (t TLS) fix(address string, err error) string {
	switch text := err.Error(); {
	case !strings.HasPrefix(address, "tcp://") || strings.Contains(text, "Error while dialing"):
		return ""
	case t.orEnvironment() == (TLS{}):
		return "If it uses TLS, give its CA and your client certificate in " + tlsSettings
	case strings.Contains(text, "x509: certificate is valid for") || strings.Contains(text, "x509: cannot validate certificate for") || strings.Contains(text, "wanted to match"):
		return "Its certificate is for another name: connect by that name, or give it as the server name in " + tlsSettings
	case strings.Contains(text, "x509:"):
		return "Its certificate is not trusted: check that it has not expired, and give the CA that signed it in " + tlsSettings
	case strings.Contains(text, "does not look like a TLS handshake"):
		return "It does not use TLS: start it with --tlscert, --tlskey and --tlscacert, or leave out " + tlsSettings
	}
	// In TLS 1.3 a refused client may see no more than a closed connection.
	return "It may have refused the client certificate: give one that its --tlscacert signed, and that has not expired, in " + tlsSettings
}
