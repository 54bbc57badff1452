package builder

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"

	tokens "github.com/containerd/containerd/v2/core/remotes/docker/auth"
	"github.com/docker/cli/cli/config/types"
	"github.com/moby/buildkit/session/auth"
	"github.com/moby/buildkit/session/auth/authprovider"
	"google.golang.org/grpc"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/outbound"
)

// logins is BuildKit's own service for a registry's login, which fetches tokens in our process. It
// takes extra CA certificates only by host and as files, and we do not know the hosts beforehand.
type logins struct {
	auth.AuthServer
	network outbound.Network
	http    *http.Client
}

func newLogins(network outbound.Network, client *http.Client) logins {
	provider := authprovider.NewDockerAuthProvider(authprovider.DockerAuthProviderConfig{
		AuthConfigProvider: func(ctx context.Context, host string, _ []string, _ authprovider.ExpireCachedAuthCheck) (types.AuthConfig, error) {
			login, err := network.Credentials(ctx, host)
			if err != nil {
				return types.AuthConfig{}, err
			}
			return types.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken}, nil
		},
	})
	return logins{AuthServer: provider.(auth.AuthServer), network: network, http: client}
}

func (l logins) Register(server *grpc.Server) { auth.RegisterAuthServer(server, l) }

func (l logins) FetchToken(ctx context.Context, request *auth.FetchTokenRequest) (*auth.FetchTokenResponse, error) {
	response, err := l.AuthServer.FetchToken(ctx, request)
	if isUntrusted(err) {
		response, err = l.fetchWithExtraCAs(ctx, request)
	}
	if isUntrusted(err) {
		err = fmt.Errorf("%w. If the registry's token service has a private CA, name its certificate in SSL_CERT_FILE or the provider's ca_files", err)
	}
	return response, err
}

func (l logins) fetchWithExtraCAs(ctx context.Context, request *auth.FetchTokenRequest) (*auth.FetchTokenResponse, error) {
	login, err := l.network.Credentials(ctx, request.Host)
	if err != nil {
		return nil, err
	}
	const shortestLife = 60 // seconds, which a service may leave unsaid
	options := tokens.TokenOptions{Realm: request.Realm, Service: request.Service, Scopes: request.Scopes, Username: login.Username, Secret: login.Password}
	if login.IdentityToken != "" {
		options.Username, options.Secret = "", login.IdentityToken
		token, err := tokens.FetchTokenWithOAuth(ctx, l.http, nil, "buildkit-client", options)
		if err != nil {
			return nil, err
		}
		return &auth.FetchTokenResponse{Token: token.AccessToken, ExpiresIn: int64(cmp.Or(token.ExpiresInSeconds, shortestLife))}, nil
	}
	token, err := tokens.FetchToken(ctx, l.http, nil, options)
	if err != nil {
		return nil, err
	}
	return &auth.FetchTokenResponse{Token: token.Token, ExpiresIn: int64(cmp.Or(token.ExpiresInSeconds, shortestLife))}, nil
}

func isUntrusted(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted
}
