package oci

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// explain adds the fix to a registry's failure.
func explain(verb string, reference name.Reference, err error) error {
	fix := "Check the network and HTTPS_PROXY, and try again"
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		fix = "If the registry has a private CA, name its certificate in SSL_CERT_FILE or the provider's ca_files"
	}
	switch status := statusOf(err); {
	case Denied(err):
		fix = fmt.Sprintf("Check the name and that the login may do this, then run `docker login %s` or set the provider's registry_auth", reference.Context().RegistryStr())
	case Missing(err) && verb == "push":
		fix = "Check the name: some registries need the repository to be created first"
	case Missing(err):
		fix = "The registry has no such image: check its name and tag"
	case status == http.StatusTooManyRequests:
		fix = "The registry still limits requests after several tries: log in to raise the limit, or try again later"
	case status >= http.StatusInternalServerError:
		fix = "The registry still fails after several tries: try again later"
	case status != 0:
		fix = "The registry refused: see its words above, and check its rules on tags and media types"
	}
	return fmt.Errorf("cannot %s %s (%w). %s", verb, reference, err, fix)
}

// Missing reports that the registry has no such repository or image.
func Missing(err error) bool { return statusOf(err) == http.StatusNotFound }

// Denied reports a refused login. Many registries say the same of a repository that does not exist yet.
func Denied(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}
