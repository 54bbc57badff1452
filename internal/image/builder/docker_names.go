package builder

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"

	"github.com/containerd/errdefs"
	moby "github.com/moby/moby/client"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// passingRepository names an image while it passes through Docker's classic store.
const passingRepository = "terraform-provider-msb"

// passingName gives a name for one build's image, and removes the images of builds that were killed.
// Each name has a marker in e.markers, which its build keeps locked.
func (e *engine) passingName(ctx context.Context) (name string, remove func(), err error) {
	left, _ := os.ReadDir(e.markers) // there are none before the first build
	for _, marker := range left {
		if hostfile.Unlocked(filepath.Join(e.markers, marker.Name())) {
			e.removePassing(ctx, marker.Name())
		}
	}
	tag := strings.ToLower(rand.Text())
	unlock, err := hostfile.Lock(ctx, filepath.Join(e.markers, tag))
	if err != nil {
		return "", nil, err
	}
	return passingRepository + ":" + tag, func() {
		e.removePassing(context.WithoutCancel(ctx), tag)
		unlock()
	}, nil
}

// removePassing leaves the layers, which the build cache still holds. After a failure the next build tries again.
func (e *engine) removePassing(ctx context.Context, tag string) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	if _, err := e.api.ImageRemove(ctx, passingRepository+":"+tag, moby.ImageRemoveOptions{}); err == nil || errdefs.IsNotFound(err) {
		_ = os.Remove(filepath.Join(e.markers, tag))
	}
}
