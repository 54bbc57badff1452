package outbound

import (
	"context"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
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
	for _, login := range n.Logins {
		if registry, err := ParseRegistry(login.Registry); err == nil && registry.RegistryStr() == target.RegistryStr() {
			return &authn.Basic{Username: login.Username, Password: login.Password}, nil
		}
	}
	return authn.DefaultKeychain.Resolve(target)
}

// Credentials is the login for a registry's host, which is empty when there is none.
func (n Network) Credentials(ctx context.Context, host string) (*authn.AuthConfig, error) {
	registry, err := ParseRegistry(host)
	if err != nil {
		return nil, err
	}
	authenticator, err := n.Resolve(registry)
	if err != nil {
		return nil, err
	}
	return authn.Authorization(ctx, authenticator)
}
