package imagestore

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

var loopbackName = lexical.Pattern(`^127\.0\.0\.1:\d+/terraform-provider-msb-[a-z2-7]+:pull$`)

// loopback is a read-only registry with one image, whose layers it streams from the caller.
// go-containerregistry's registry takes writes, and its catalog would give away the repository's name.
type loopback struct {
	reference string
	image     *Documents
	config    ocispec.Descriptor
	layers    map[string]ocispec.Descriptor
	ask       Ask
	server    *http.Server

	sentLayers, sentBytes atomic.Int64
}

// Traffic is what msb has been sent.
type Traffic struct{ Layers, Bytes int64 }

// Plus is the sum of both.
func (t Traffic) Plus(more Traffic) Traffic {
	return Traffic{t.Layers + more.Layers, t.Bytes + more.Bytes}
}

func serve(ctx context.Context, image *Documents, ask Ask) (*loopback, error) {
	manifest, err := image.Parse()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// Other users of this host can reach the port, so the repository's name is hard to guess.
	repository := "terraform-provider-msb-" + strings.ToLower(rand.Text())
	l := &loopback{
		reference: listener.Addr().String() + "/" + repository + ":pull",
		image:     image, config: manifest.Config, layers: map[string]ocispec.Descriptor{}, ask: ask,
	}
	for _, layer := range manifest.Layers {
		l.layers[layer.Digest.String()] = layer
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /v2/"+repository+"/manifests/{reference}", l.serveManifest)
	routes.HandleFunc("GET /v2/"+repository+"/blobs/{digest}", l.serveBlob)
	l.server = &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	go func() { _ = l.server.Serve(listener) }() // a failure shows as msb's
	return l, nil
}

func (l *loopback) close() Traffic {
	_ = l.server.Close()
	return Traffic{l.sentLayers.Load(), l.sentBytes.Load()}
}

func (l *loopback) serveManifest(w http.ResponseWriter, _ *http.Request) {
	describe(w, l.image.descriptor())
	_, _ = w.Write(l.image.Manifest)
}

func (l *loopback) serveBlob(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("digest") == l.config.Digest.String() {
		describe(w, l.config)
		_, _ = w.Write(l.image.Config)
		return
	}
	layer, ok := l.layers[r.PathValue("digest")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if describe(w, layer); r.Method == http.MethodHead {
		return
	}
	l.sentLayers.Add(1)
	l.sentBytes.Add(layer.Size)
	body := &counter{to: w}
	// Once the body has begun, msb notices a failure by its length.
	if err := l.ask(Need{Layer: &layer}, body).err(); err != nil && body.bytes == 0 {
		http.Error(w, err.Error(), http.StatusNotFound)
	}
}

type counter struct {
	to    io.Writer
	bytes int
}

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += len(data)
	return c.to.Write(data)
}

func describe(w http.ResponseWriter, blob ocispec.Descriptor) {
	w.Header().Set("Content-Type", blob.MediaType)
	w.Header().Set("Content-Length", strconv.FormatInt(blob.Size, 10))
	w.Header().Set("Docker-Content-Digest", blob.Digest.String())
}
