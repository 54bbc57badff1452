package provider

import (
	"context"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// refreshes holds when this run of the provider last began to read each image, by its reference.
// An apply reads nothing first, so a run that has read an image is making a new plan.
type refreshes struct {
	mu    sync.Mutex
	begun map[string]hostfile.Moment
}

func (r *refreshes) note(reference string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun == nil {
		r.begun = map[string]hostfile.Moment{}
	}
	r.begun[reference] = hostfile.Now()
}

func (r *refreshes) of(reference string) (begun hostfile.Moment, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	begun, found = r.begun[reference]
	return begun, found
}

// date lets a new plan share any walk that began after its image's read. Terraform reads a
// resource only once all that it depends on is done, a data source that writes files included.
func (r *refreshes) date(ctx context.Context, reference string) context.Context {
	if begun, found := r.of(reference); found {
		return hostfile.AskedAt(ctx, begun)
	}
	return ctx
}
