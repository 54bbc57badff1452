package outbound

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/msb-terraform/terraform-provider-msb/internal/child"
)

// Login is a user's credentials for one registry.
type Login struct {
	Registry, Username, Password string
}

// ParseRegistry reads a registry's address in the forms that Docker and BuildKit write.
func ParseRegistry(address string) (name.Registry, error) {
	address = strings.TrimPrefix(strings.TrimPrefix(address, "https://"), "http://")
	host, _, _ := strings.Cut(strings.ToLower(address), "/")
	if host == "registry-1.docker.io" {
		host = name.DefaultRegistry
	}
	return name.NewRegistry(host, name.StrictValidation)
}

// Resolve makes a Network an authn.Keychain.
func (n Network) Resolve(target authn.Resource) (authn.Authenticator, error) {
	return n.ResolveContext(context.Background(), target)
}

// ResolveContext is what go-containerregistry calls in place of Resolve.
func (n Network) ResolveContext(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	for _, login := range n.Logins {
		if registry, err := ParseRegistry(login.Registry); err == nil && registry.RegistryStr() == target.RegistryStr() {
			return &authn.Basic{Username: login.Username, Password: login.Password}, nil
		}
	}
	return dockerLogin(ctx, target)
}

// helperTurn lets one look-up run at a time, so that a credential helper that is running is that look-up's.
var helperTurn = make(chan struct{}, 1)

// dockerLogin ends with ctx. Docker's library runs a credential helper with no context, and a locked keyring never answers.
func dockerLogin(ctx context.Context, target authn.Resource) (authn.Authenticator, error) {
	stopped := func() error {
		return fmt.Errorf("no login for %s came from Docker's credential helper: %w", target.RegistryStr(), context.Cause(ctx))
	}
	select {
	case helperTurn <- struct{}{}:
		defer func() { <-helperTurn }()
	case <-ctx.Done():
		return nil, stopped()
	}
	var found authn.Authenticator
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = authn.DefaultKeychain.Resolve(target)
		done <- err
	}()
	select {
	case err := <-done:
		return found, err
	case <-ctx.Done():
		child.EndNamed("docker-credential-", child.Ending{Signal: syscall.SIGTERM, Grace: time.Second})
		return nil, stopped()
	}
}

// Credentials is the login for a registry's host, which is empty when there is none.
func (n Network) Credentials(ctx context.Context, host string) (*authn.AuthConfig, error) {
	registry, err := ParseRegistry(host)
	if err != nil {
		return nil, err
	}
	authenticator, err := n.ResolveContext(ctx, registry)
	if err != nil {
		return nil, err
	}
	return authn.Authorization(ctx, authenticator)
}
