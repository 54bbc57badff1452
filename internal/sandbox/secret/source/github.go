package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
	"github.com/google/go-github/v88/github"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const (
	gitHubTimeout = time.Minute
	// clockSlack is less than the 30 seconds by which ghinstallation dates its claims back.
	clockSlack = 20 * time.Second
	// The limits of a wait that GitHub asks for. Its documentation gives the first for a refusal that names no time.
	leastWait, mostWait = time.Minute, time.Hour
)

// defaultPermissions let an agent push and open a pull request.
var defaultPermissions = []string{"contents", "pull_requests"}

// RateLimit is a refusal that holds for some time.
type RateLimit struct{ Wait time.Duration }

func (RateLimit) Error() string { return "the app has used up its rate limit at GitHub" }

// gitHub is the API, as an app sees it.
type gitHub struct {
	*github.Client
	app *secret.GitHubApp
	key ghinstallation.Signer
	// ahead is how far GitHub's clock is ahead of ours.
	ahead time.Duration
}

// mint gives a new installation token, and how long it lasts.
func mint(ctx context.Context, s secret.Source) (token string, life time.Duration, err error) {
	api, err := connect(s)
	if err != nil {
		return "", 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitHubTimeout)
	defer cancel()
	if token, life, err = api.mint(ctx); err != nil {
		return "", 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return token, life, nil
}

func connect(s secret.Source) (*gitHub, error) {
	text, err := readFile(s, "github_app.private_key_file")
	if err != nil {
		return nil, err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the file %s is not an RSA private key in PEM: give the .pem file that the app's settings made", s.Path())
	}
	api := &gitHub{app: s.GitHubApp, key: ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key)}
	transport, err := ghinstallation.NewAppsTransportWithOptions(http.DefaultTransport, int64(api.app.AppID), ghinstallation.WithSigner(api))
	if err != nil {
		return nil, err
	}
	// The transport would sign the request that follows a redirect too, whichever host that leads to.
	client := &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	api.Client, err = github.NewClient(github.WithHTTPClient(client), github.WithURLs(&api.app.APIURL, nil))
	return api, err
}

// Sign dates the claims by GitHub's clock.
func (g *gitHub) Sign(claims jwt.Claims) (string, error) {
	if dated, ok := claims.(*jwt.RegisteredClaims); ok {
		dated.IssuedAt, dated.ExpiresAt = jwt.NewNumericDate(dated.IssuedAt.Add(g.ahead)), jwt.NewNumericDate(dated.ExpiresAt.Add(g.ahead))
	}
	return g.key.Sign(claims)
}

// grant is what a token may do. The library's type drops a permission that it does not know, and GitHub reads none as all.
type grant struct {
	Repositories []string          `json:"repositories"`
	Permissions  map[string]string `json:"permissions"`
}

func (g *gitHub) mint(ctx context.Context) (string, time.Duration, error) {
	installation, err := call[struct {
		ID          int64
		Permissions map[string]string
	}](ctx, g, http.MethodGet, fmt.Sprintf("repos/%s/%s/installation", g.app.Owner, g.app.Repositories[0]), nil)
	if err != nil {
		return "", 0, err
	}
	wanted := grant{g.app.Repositories, g.app.Permissions}
	if wanted.Permissions == nil {
		wanted.Permissions = map[string]string{"metadata": "read"}
		for _, name := range defaultPermissions {
			if level := installation.Permissions[name]; level != "" {
				wanted.Permissions[name] = level
			}
		}
	}
	minted, err := call[struct {
		Token     string
		ExpiresAt time.Time `json:"expires_at"`
	}](ctx, g, http.MethodPost, fmt.Sprintf("app/installations/%d/access_tokens", installation.ID), &wanted)
	return minted.Token, min(max(time.Until(minted.ExpiresAt)-g.ahead, time.Minute), time.Hour), err
}

// call asks once more if the first answer has shown that our clock is wrong.
func call[Result any](ctx context.Context, g *gitHub, method, path string, body *grant) (result Result, err error) {
	for range 2 {
		request, err := g.NewRequest(ctx, method, path, nil)
		if body != nil {
			request, err = g.NewRequest(ctx, method, path, body)
		}
		if err != nil {
			return result, err
		}
		response, err := g.Do(request, &result)
		if response == nil || response.Response == nil {
			return result, fmt.Errorf("GitHub did not answer: %w", err)
		}
		if corrected := g.setClock(response.Header); !corrected || response.StatusCode != http.StatusUnauthorized {
			return result, g.explain(response, err)
		}
	}
	return result, errors.New("GitHub's clock and this machine's keep differing: set this machine's clock")
}

func (g *gitHub) setClock(header http.Header) (corrected bool) {
	theirs, err := http.ParseTime(header.Get("Date"))
	if corrected = err == nil && (time.Until(theirs)-g.ahead).Abs() > clockSlack; corrected {
		g.ahead = time.Until(theirs)
	}
	return corrected
}

// explain quotes only GitHub's own message, since any other part of an answer may hold a token.
func (g *gitHub) explain(response *github.Response, err error) error {
	waitFor := func(wait time.Duration) error { return RateLimit{min(max(wait, leastWait), mostWait)} }
	if limit, ok := errors.AsType[*github.RateLimitError](err); ok {
		return waitFor(time.Until(limit.Rate.Reset.Time) - g.ahead)
	}
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); err != nil && (seconds > 0 || response.StatusCode == http.StatusTooManyRequests) {
		return waitFor(time.Duration(seconds) * time.Second)
	}
	if _, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return waitFor(0)
	}
	said := fmt.Sprintf("GitHub answered with the status %d", response.StatusCode)
	if refusal, ok := errors.AsType[*github.ErrorResponse](err); ok && refusal.Message != "" {
		said += fmt.Sprintf(" (%.300q)", strict.Redact(refusal.Message))
	}
	switch status := response.StatusCode; {
	case err == nil:
		return nil
	case status == http.StatusUnauthorized:
		return fmt.Errorf("%s. Check that the key is one of the app %d", said, g.app.AppID)
	case status == http.StatusNotFound || status == http.StatusMovedPermanently:
		return fmt.Errorf("%s. Check that %s/%s still has that name, and that the app %d is installed on it", said, g.app.Owner, g.app.Repositories[0], g.app.AppID)
	case status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%s. Check that the app is installed on each of the repositories, with each of the permissions", said)
	}
	return fmt.Errorf("%s, and with no token", said)
}
