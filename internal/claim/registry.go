package claim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// handoverTimeout is for a holder that is about to go: Terraform destroys a renamed resource beside
// the create of its successor, and the provider of a killed Terraform lives on for a moment.
const handoverTimeout = 5 * time.Second

// Registry is one process's view of the claims in one store.
//
// An object that a create finds is either another state's, or was left by a create whose result
// no state received. Only Terraform's orderly end tells the two apart. So each create keeps a
// locked marker until Close, and a marker that nobody has locked means an abandoned create.
type Registry struct {
	// Dir holds our records in the store.
	Dir string
	// Parts are the directories outside the store in which msb's settings put its data.
	Parts []string
	Files hostfile.FS
	// TakeOver is the user's word that the objects' holders are gone.
	TakeOver bool
	// ImportSuffix follows a name in the ID of an import from this store.
	ImportSuffix string

	mu      sync.Mutex
	markers map[string]marker // by holder
}

type marker struct {
	path   string
	unlock func()
	// delivered means that Terraform has been given the resource.
	delivered bool
}

// Claimant is a resource that has a state.
func (r *Registry) Claimant(held Claim, predecessor string) Claimant {
	return Claimant{Claim: held, Predecessor: predecessor, registry: r}
}

// markerDir has an empty file OWNER.OBJECT.HOLDER for each create.
func (r *Registry) markerDir() string { return filepath.Join(r.Dir, "creating") }

func (o Object) key() string { return lexical.Key(string(o.Kind) + " " + o.Name) }

// markersOf maps holders to their markers, for one owner or all, and one object or all.
func (r *Registry) markersOf(owner, object string) map[string]string {
	found, dir := map[string]string{}, r.markerDir()
	entries, _ := os.ReadDir(dir) // Without a marker, an object counts as held.
	for _, entry := range entries {
		parts := strings.Split(entry.Name(), ".")
		if len(parts) == 3 && (owner == "" || parts[0] == lexical.Key(owner)) && (object == "" || parts[1] == object) {
			found[parts[2]] = filepath.Join(dir, entry.Name())
		}
	}
	return found
}

func (r *Registry) abandoned(owner, holder string) bool {
	path, marked := r.markersOf(owner, "")[holder]
	return marked && hostfile.Unlocked(path)
}

func (r *Registry) madeHere(holder string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, made := r.markers[holder]
	return made
}

// Creation is the making of one object for a new holder.
type Creation struct {
	Object Object
	Owner  string
	// Make may be called again after a *Conflict. Before it succeeds, it takes over or removes
	// what the holders in abandoned have left.
	Make func(who Claimant, abandoned []string) error
	// Left reports whether a Make that failed has left anything under who's claim.
	Left func(who Claimant) bool
}

// Create gives the claim that the new resource must keep in its state.
func (r *Registry) Create(ctx context.Context, c Creation) (Claim, error) {
	who := r.Claimant(Claim{Owner: c.Owner, Holder: NewHolder()}, "")
	object := c.Object.key()
	own := marker{path: filepath.Join(r.markerDir(), lexical.Key(c.Owner)+"."+object+"."+who.Holder)}
	var err error
	if own.unlock, err = hostfile.Lock(ctx, own.path); err != nil {
		return Claim{}, err
	}
	r.setMarker(who.Holder, &own)

	var earlier map[string]string
	err = Await(ctx, func() error {
		earlier = r.markersOf(c.Owner, object)
		var holders []string
		for holder, path := range earlier {
			if hostfile.Unlocked(path) {
				holders = append(holders, holder)
			} else {
				delete(earlier, holder)
			}
		}
		slices.Sort(holders)
		return c.Make(who, holders)
	})
	if err != nil {
		if !c.Left(who) {
			_ = r.Files.Remove(own.path) // The next create of this object removes it otherwise.
		}
		own.unlock()
		r.setMarker(who.Holder, nil)
		return Claim{}, err
	}
	for _, path := range earlier {
		_ = r.Files.Remove(path) // It names a holder of nothing.
	}
	own.delivered = ctx.Err() == nil
	r.setMarker(who.Holder, &own)
	return who.Claim, nil
}

func (r *Registry) setMarker(holder string, to *marker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.markers, holder); to == nil {
		return
	}
	if r.markers == nil {
		r.markers = map[string]marker{}
	}
	r.markers[holder] = *to
}

// Await tries again for a moment while a resource of the same owner is in the way.
func Await(ctx context.Context, try func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := try()
		if conflict, is := errors.AsType[*Conflict](err); err != nil && (!is || !conflict.sameOwner || conflict.sameRun || conflict.awaited) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(handoverTimeout/10)), backoff.WithMaxTries(11), backoff.WithMaxElapsedTime(0))
	if conflict, is := errors.AsType[*Conflict](err); is {
		conflict.awaited = true
	}
	return err
}

// Confirm notes that a state has the holder, although the run that made it did not end in order.
func (r *Registry) Confirm(holder string) {
	if path, marked := r.markersOf("", "")[holder]; marked && !r.madeHere(holder) {
		_ = r.Files.Remove(path) // A plan must work where it cannot write, and the next one tries again.
	}
}

// NoteUse says that an object may now hold work. It then stays with its holder, even if no state has that.
func (r *Registry) NoteUse(owner string, object Object) {
	for _, path := range r.markersOf(owner, object.key()) {
		if hostfile.Unlocked(path) {
			_ = r.Files.Remove(path) // A command must run where it cannot write, and the next one tries again.
		}
	}
}

// Abandon leaves each marker as a kill of this process would.
func (r *Registry) Abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.markers {
		m.unlock()
	}
	clear(r.markers)
}

// Close says that Terraform has ended this process in order, and so has all that it was given.
func (r *Registry) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var failures []error
	for _, m := range r.markers {
		if m.delivered {
			failures = append(failures, r.Files.Remove(m.path))
		}
		m.unlock()
	}
	clear(r.markers)
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("until the next plan, another state in this directory can adopt what this apply made: %w", err)
	}
	return nil
}
