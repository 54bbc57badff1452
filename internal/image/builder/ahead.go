package builder

import (
	"context"
	"sync"

	"github.com/containerd/containerd/v2/core/content/proxy"
	"github.com/moby/buildkit/client"
	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/oci"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
)

// ahead exports the parts of an image as their commands end, one at a time, while the build goes on.
// A part that BuildKit had cached is left to the final export, because msb most likely has it too.
type ahead struct {
	mu       sync.Mutex
	expected map[digest.Digest]recipe2llb.Part

	ready chan recipe2llb.Part
	// over is closed when the build is, and done when the last part has been taken.
	over, done chan struct{}
	cancel     context.CancelFunc
}

// startAhead gives each part's layers to take. A failure ends that, and is no failure of the build.
func (b *Builder) startAhead(ctx context.Context, take func(context.Context, oci.Layers) error) *ahead {
	a := &ahead{
		expected: map[digest.Digest]recipe2llb.Part{}, ready: make(chan recipe2llb.Part, recipe2llb.MaxLayers),
		over: make(chan struct{}), done: make(chan struct{}),
	}
	ctx, a.cancel = context.WithCancel(ctx)
	go func() {
		defer close(a.done)
		for part, more := a.next(); more; part, more = a.next() {
			layers, err := b.layersOf(ctx, part)
			if err != nil || take(ctx, layers) != nil {
				return
			}
		}
	}()
	return a
}

func (a *ahead) expect(part recipe2llb.Part) {
	if command, err := part.Definition.Head(); err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.expected[command] = part
	}
}

func (a *ahead) note(vertex *client.Vertex) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if part, found := a.expected[vertex.Digest]; found && vertex.Completed != nil && !vertex.Cached && vertex.Error == "" {
		delete(a.expected, vertex.Digest)
		select {
		case a.ready <- part:
		default:
		}
	}
}

// next gives no part once the build is over, because msb converts the rest faster side by side.
func (a *ahead) next() (part recipe2llb.Part, more bool) {
	select {
	case part = <-a.ready:
	case <-a.over:
	}
	select {
	case <-a.over:
		return part, false
	default:
		return part, true
	}
}

// finish waits for the part in hand, unless the build has failed.
func (a *ahead) finish(failed bool) {
	defer a.cancel()
	if close(a.over); failed {
		a.cancel()
	}
	<-a.done
}

// layersOf has BuildKit make the blobs that the final export will then find made.
func (b *Builder) layersOf(ctx context.Context, part recipe2llb.Part) (oci.Layers, error) {
	response, err := b.client.Solve(ctx, part.Definition, client.SolveOpt{Internal: true, Exports: []client.ExportEntry{exportEntry(fullStore{}, "")}}, nil)
	if err != nil {
		return oci.Layers{}, err
	}
	root, err := exported(response)
	if err != nil {
		return oci.Layers{}, err
	}
	layers, err := oci.Image{Root: root, Store: proxy.NewContentStore(b.client.ContentClient())}.Layers(ctx)
	if !part.Whole {
		layers = layers.Top()
	}
	return layers, err
}
