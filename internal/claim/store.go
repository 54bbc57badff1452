package claim

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Location is the store that an object was made in, as ID@HOST:PATH. The ID tells the store when
// its machine's name or its path has changed. A location from a state of 0.1.0 is only @PATH.
// Each of the store's Parts can be missing by itself, so it adds its own ID after a plus sign.
type Location string

func (l Location) parts() (id, place string) {
	id, place, _ = strings.Cut(string(l), "@")
	return id, place
}

// Place is the part for a reader.
func (l Location) Place() string {
	_, place := l.parts()
	return place
}

// ID is that of the store itself.
func (l Location) ID() string {
	ids, _ := l.parts()
	id, _, _ := strings.Cut(ids, "+")
	return id
}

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

// idFiles hold the IDs of the store and of its parts.
func (r *Registry) idFiles() []string {
	files := []string{filepath.Join(r.Dir, "store.json")}
	for _, part := range r.Parts {
		files = append(files, filepath.Join(part, ".terraform-store.json"))
	}
	return files
}

func (r *Registry) place() string {
	host, _ := os.Hostname() // It only helps a reader.
	return host + ":" + filepath.Dir(r.Dir)
}

// Here is this store's location. The first call gives the store its ID.
func (r *Registry) Here(ctx context.Context) (Location, error) {
	var ids []string
	for _, file := range r.idFiles() {
		id, err := r.identify(ctx, file)
		if err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	return Location(strings.Join(ids, "+") + "@" + r.place()), nil
}

// Known is Here, but writes nothing. It is empty until the store has all its IDs.
func (r *Registry) Known() Location {
	var ids []string
	for _, file := range r.idFiles() {
		store, found, _ := hostfile.Load[storeRecord](file) // Here and Locate report a damaged record.
		if ids = append(ids, store.ID); !found {
			return ""
		}
	}
	return Location(strings.Join(ids, "+") + "@" + r.place())
}

// identify gives the ID in a file, and writes one where there is none.
func (r *Registry) identify(ctx context.Context, file string) (string, error) {
	store, found, err := hostfile.Load[storeRecord](file)
	if found || err != nil {
		return store.ID, err
	}
	unlock, err := hostfile.Lock(ctx, filepath.Join(r.Dir, "store.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	if store, found, err = hostfile.Load[storeRecord](file); found || err != nil {
		return store.ID, err
	}
	store.ID = NewHolder()
	return store.ID, hostfile.Save(r.Files, file, store)
}

// Elsewhere is an object in another store, which this process can neither see nor change.
type Elsewhere struct {
	Object
	There, Here string
}

func (e *Elsewhere) Error() string {
	const giveUp = "If that store is gone for good, set take_over = true in the provider, and the state forgets what was in it"
	if e.There == e.Here {
		return fmt.Sprintf("the %s %q is in the msb store that was at %s, and what is there now is empty or another store. "+
			"Check that its disk is mounted, and that this is not another machine of the same name. %s", e.Kind, e.Name, e.There, giveUp)
	}
	return fmt.Sprintf("the %s %q is in the msb store at %s, and this run has the one at %s. Run Terraform there, or correct host or msb_home. To move it here, destroy it there first. %s", e.Kind, e.Name, e.There, e.Here, giveUp)
}

// Locate gives nil for an object that was made in this store, or nobody knows where.
func (r *Registry) Locate(object Object, made Location) (*Elsewhere, error) {
	present := map[string]bool{}
	for _, file := range r.idFiles() {
		store, found, err := hostfile.Load[storeRecord](file)
		if err != nil {
			return nil, err
		}
		present[store.ID] = found
	}
	ids, place := made.parts()
	switch {
	case made == "":
		return nil, nil
	case ids == "" && place == filepath.Dir(r.Dir):
		// Such a store has no ID, so only its records show that it is not an empty directory.
		if records, _ := fs.Glob(os.DirFS(r.Dir), "*/*.json"); len(records) > 0 {
			return nil, nil
		}
		place = r.place()
	case !slices.ContainsFunc(strings.Split(ids, "+"), func(id string) bool { return !present[id] }):
		return nil, nil
	}
	return &Elsewhere{Object: object, There: place, Here: r.place()}, nil
}
