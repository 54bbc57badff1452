package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"

	"github.com/cenkalti/backoff/v5"
	"github.com/moby/buildkit/session/upload"
	"github.com/opencontainers/go-digest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const downloadAttempts = 4

// uploads streams downloads and root file systems to BuildKit, which asks only for those that
// it has not cached. Fetching here, not in the daemon, uses this host's proxy and certificates.
// BuildKit's uploadprovider gives each file a random URL, which would defeat that cache.
type uploads struct {
	upload.UnimplementedUploadServer
	http    *http.Client
	offered map[string]offer
}

type offer struct {
	want digest.Digest
	open func(context.Context) (io.ReadCloser, error)
}

// uploadURL is an address that BuildKit resolves through the client's session.
func uploadURL(want digest.Digest, address string) string {
	return "http://buildkit-session/" + lexical.Key(want.String()+address)
}

func newUploads(client *http.Client) *uploads {
	return &uploads{http: client, offered: map[string]offer{}}
}

func (u *uploads) offerFile(want digest.Digest, name string) {
	u.offered[path.Base(uploadURL(want, ""))] = offer{want, func(context.Context) (io.ReadCloser, error) { return os.Open(name) }}
}

// offerFlattened has no checksum, so BuildKit asks for it in every build.
func (u *uploads) offerFlattened(base spec.Base, platform string) {
	u.offered[path.Base(uploadURL(base.Digest, platform))] = offer{open: func(ctx context.Context) (io.ReadCloser, error) {
		image, err := openLayout(ctx, base, platform)
		if err != nil {
			return nil, err
		}
		return image.Flatten(ctx)
	}}
}

func (u *uploads) offerURL(want digest.Digest, address string) {
	u.offered[path.Base(uploadURL(want, address))] = offer{want, func(ctx context.Context) (io.ReadCloser, error) {
		return backoff.Retry(ctx, func() (io.ReadCloser, error) { return u.get(ctx, address) }, backoff.WithMaxTries(downloadAttempts))
	}}
}

func (u *uploads) get(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, backoff.Permanent(err)
	}
	// Go would otherwise unpack a .tar.gz that a server marks as gzip-encoded.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := u.http.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s: %w. Check the URL, HTTPS_PROXY and the provider's ca_files", request.URL.Host, failure.Err)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close()
	err = fmt.Errorf("%s answered %s: check the URL", request.URL.Host, response.Status)
	if response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests {
		err = backoff.Permanent(err)
	}
	return nil, err
}

func (u *uploads) Register(server *grpc.Server) { upload.RegisterUploadServer(server, u) }

func (u *uploads) Pull(stream upload.Upload_PullServer) error {
	var asked offer
	for _, name := range metadata.ValueFromIncomingContext(stream.Context(), "urlpath") {
		asked = u.offered[path.Base(name)]
	}
	if asked.open == nil {
		return errors.New("BuildKit asked for a file that this build does not offer")
	}
	body, err := asked.open(stream.Context())
	if err != nil {
		return err
	}
	defer body.Close()
	sum := digest.SHA256.Digester()
	if _, err := io.CopyBuffer(messageWriter{stream}, io.TeeReader(body, sum.Hash()), make([]byte, 1<<20)); err != nil {
		return err
	}
	if asked.want != "" && sum.Digest() != asked.want {
		return fmt.Errorf("its checksum is %s, and %s was expected. If you trust the new content, change the checksum", sum.Digest().Encoded(), asked.want.Encoded())
	}
	return nil
}

type messageWriter struct{ stream upload.Upload_PullServer }

func (w messageWriter) Write(p []byte) (int, error) {
	return len(p), w.stream.Send(&upload.BytesMessage{Data: p})
}
