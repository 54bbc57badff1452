package claim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Location is the store that an object was made in, as ID@HOST:PATH. The ID tells the store when
// its machine's name or its path has changed. A state from before locations has none.
type Location string

func (l Location) parts() (id, place string) {
	id, place, _ = strings.Cut(string(l), "@")
	return id, place
}

// LocationAt is that of a store of which a state shows only the path.
func LocationAt(home string) Location { return Location("@" + home) }

type storeRecord struct {
	ID string `json:"id"`
}

func (storeRecord) FormatVersion() int { return 1 }

func (s storeRecord) Validate() error {
	if s.ID == "" {
		return errors.New("it has no ID")
	}
	return nil
}

func (r *Registry) storePath() string { return filepath.Join(r.Dir, "store.json") }

func (r *Registry) place() string {
	host, _ := os.Hostname() // It only helps a reader, and tells a store that was emptied from another.
	return host + ":" + filepath.Dir(r.Dir)
}

// Here is this store's location. The first call gives the store its ID.
func (r *Registry) Here(ctx context.Context) (Location, error) {
	store, found, err := hostfile.Load[storeRecord](r.storePath())
	if !found && err == nil {
		var unlock func()
		if unlock, err = hostfile.Lock(ctx, filepath.Join(r.Dir, "store.lock")); err != nil {
			return "", err
		}
		defer unlock()
		if store, found, err = hostfile.Load[storeRecord](r.storePath()); !found && err == nil {
			store.ID = NewHolder()
			err = hostfile.Save(r.Files, r.storePath(), store)
		}
	}
	return Location(store.ID + "@" + r.place()), err
}

// Elsewhere is an object in another store, which this process can neither see nor change.
type Elsewhere struct {
	Object
	There, Here string
	// Emptied means that There reads the same as Here, so that the object has most likely been deleted with its store.
	Emptied bool
}

func (e *Elsewhere) Error() string {
	if e.Emptied {
		return fmt.Sprintf("the %s %q was made in another msb store at %s. If that store was deleted, all is well. If it is on another machine of the same name, the %[1]s lives on there", e.Kind, e.Name, e.There)
	}
	return fmt.Sprintf("the %s %q is in the msb store at %s, and this run has the one at %s. Run Terraform there, or correct msb_home. "+
		"If that store is gone for good, set take_over = true in the provider, and the state forgets what was in it", e.Kind, e.Name, e.There, e.Here)
}

// Locate gives nil for an object that was made in this store, or nobody knows where.
func (r *Registry) Locate(object Object, made Location) (*Elsewhere, error) {
	store, _, err := hostfile.Load[storeRecord](r.storePath())
	id, place := made.parts()
	if made == "" || err != nil || (id != "" && id == store.ID) || (id == "" && place == filepath.Dir(r.Dir)) {
		return nil, err
	}
	return &Elsewhere{Object: object, There: place, Here: r.place(), Emptied: place == r.place()}, nil
}
