package caller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/claim"
	"github.com/msb-terraform/terraform-provider-msb/internal/host"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// grant is all that a host on another machine may ask of this one for one sandbox. It comes from the configuration and
// the state, and never from that host. Each apply and each refresh leaves it here, for the commands that have neither.
type grant struct {
	// Clones may be sent to the guest. Those and Former may have its work fetched into them.
	Clones []spec.Clone `json:"clones,omitempty"`
	Former []spec.Clone `json:"former_clones,omitempty"`
	// Sources hold no values.
	Sources     []secret.Source `json:"sources,omitempty"`
	Passthrough []string        `json:"env_passthrough,omitempty"`
	// OnThisMachine means that the sandbox is disabled with when_off = "host".
	OnThisMachine bool `json:"on_this_machine,omitempty"`
	// files go only with an apply.
	files []spec.File
}

func (grant) FormatVersion() int { return 1 }

func (grant) Validate() error { return nil }

// notGranted follows what a host has asked for in vain.
const notGranted = "is not among what a configuration on this machine has given to that sandbox. Run terraform plan here first, with its configuration and its state"

func grantFor(wanted spec.Spec, loans []host.Loan) grant {
	g := grant{Clones: wanted.Clones, Passthrough: wanted.Passthrough, OnThisMachine: !wanted.Enabled && wanted.HostWhenOff, files: wanted.Files}
	for _, loan := range loans {
		if loan.Source.Away {
			g.Sources = append(g.Sources, loan.Source)
		}
	}
	return g
}

// after keeps the clones of before that g lacks, whose last fetch may be still to come.
func (g grant) after(before grant) grant {
	for _, c := range slices.Concat(before.Clones, before.Former) {
		if !slices.ContainsFunc(slices.Concat(g.Clones, g.Former), c.SamePlaces) {
			g.Former = append(slices.Clip(g.Former), c)
		}
	}
	return g
}

// destination is the repository for the work in a clone. A runner has its checkout in another place each
// time, so the clone in the same place in the guest stands in for a path that is not granted.
func (g grant) destination(asked spec.Clone) (spec.Clone, bool) {
	all := slices.Concat(g.Clones, g.Former)
	at := slices.IndexFunc(all, asked.SamePlaces)
	if at < 0 {
		at = slices.IndexFunc(all, func(c spec.Clone) bool { return c.Guest == asked.Guest })
	}
	if at < 0 {
		return spec.Clone{}, false
	}
	return all[at], true
}

// admit gives the need that may be served in the place of one that a host has put. A need with no field is not to be served.
func (g grant) admit(sandbox string, need host.Need) (host.Need, error) {
	admitted := host.Need{Cleanup: need.Cleanup}
	switch {
	case need.Secret != nil:
		at := slices.IndexFunc(g.Sources, need.Secret.Same)
		if at < 0 {
			return admitted, errors.New("its source " + notGranted)
		}
		admitted.Secret = &g.Sources[at]
	case need.Author != nil:
		admitted.Author = need.Author
	case need.Find != nil:
		c, _ := g.destination(*need.Find)
		if !c.SamePlaces(*need.Find) {
			return admitted, errors.New("that repository " + notGranted)
		}
		admitted.Find = &c
	case need.Place != nil:
		// A start asks for each clone too, and its guest has them all.
		if at := slices.IndexFunc(g.Clones, func(c spec.Clone) bool { return c.Guest == need.Place.Guest }); at >= 0 {
			admitted.Place = new(*need.Place)
			admitted.Place.Clone = g.Clones[at]
		}
	case need.Files != nil:
		if slices.ContainsFunc(need.Files.All, func(f spec.File) bool { return !slices.Contains(g.files, f) }) {
			return admitted, errors.New("a file " + notGranted)
		}
		admitted.Files = need.Files
	case need.Fetch != nil:
		if need.Fetch.Namespace != sandbox && need.Fetch.Namespace != sandbox+"-earlier" {
			return admitted, errors.New("that name for its refs " + notGranted)
		}
		admitted.Fetch = need.Fetch
	}
	return admitted, nil
}

// pass gives the host this process's values of env_passthrough.
func (g grant) pass(ctx context.Context, h *host.Host) error {
	if !h.Far() || len(g.Passthrough) == 0 {
		return nil
	}
	var variables []host.Variable
	for _, name := range g.Passthrough {
		variable := host.Variable{Name: name}
		if value, set := os.LookupEnv(name); set {
			variable.Value = &value
		}
		variables = append(variables, variable)
	}
	return h.Pass(ctx, variables)
}

func grantPath(h *host.Host, store claim.Location, sandbox string) string {
	return filepath.Join(h.Near.Dir(store), sandbox+".json")
}

// loadGrant gives an empty grant where this machine has none.
func loadGrant(ctx context.Context, h *host.Host, sandbox string) (grant, error) {
	if !h.Far() {
		return grant{}, nil
	}
	if err := microvm.CheckObjectName(sandbox); err != nil {
		return grant{}, err
	}
	facts, err := h.Describe(ctx)
	if err != nil {
		return grant{}, err
	}
	g, _, err := hostfile.Load[grant](grantPath(h, facts.Location, sandbox))
	return g, err
}

func (g grant) save(h *host.Host, store claim.Location, sandbox string) error {
	path := grantPath(h, store, sandbox)
	g.files = nil
	if stored, found, _ := hostfile.Load[grant](path); found && reflect.DeepEqual(stored, g) {
		return nil
	}
	if err := hostfile.Save(h.Near.Files(), path, g); err != nil {
		return fmt.Errorf("this machine cannot note what the host may ask of it: %w", err)
	}
	return nil
}
