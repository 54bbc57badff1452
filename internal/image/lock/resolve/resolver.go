package resolve

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
)

// resolver makes one platform's lock.
type resolver struct {
	job *recipe2llb.Job
	// old is the lock as it was read. kept is the same lock, or empty when everything is renewed.
	old, kept *lock.Platform
	renewed   []string
	next      *lock.Platform
}

func newResolver(job *recipe2llb.Job, old *lock.Platform, options Options) *resolver {
	if old == nil {
		old = &lock.Platform{}
	}
	if options.renewsAll() {
		return &resolver{job: job, old: old, kept: &lock.Platform{}}
	}
	renewed := slices.Clone(options.Names)
	for _, name := range options.Names {
		renewed = append(renewed, old.Providers(name)...)
	}
	return &resolver{job: job, old: old, kept: old, renewed: renewed}
}

// begin starts from the base and the versions, which are decided first.
func (r *resolver) begin(chosen *lock.Platform) {
	r.next = &lock.Platform{Base: chosen.Base, Choices: chosen.Choices, Apt: map[string][]string{}, Debs: map[string]lock.Deb{}, Tools: map[string][]lock.Download{}, Trees: map[string]lock.Tree{}}
}

// keep is the old lock less what the spec no longer needs. whole is false if the old lock lacks a need.
func (r *resolver) keep(chosen *lock.Platform) (next *lock.Platform, whole bool) {
	r.begin(chosen)
	for _, need := range r.job.Recipe.Needs() {
		if ids, found := r.kept.Apt[need.Apt]; found {
			r.next.Apt[need.Apt] = ids
			for _, id := range ids {
				r.next.Debs[id] = r.kept.Debs[id]
			}
		} else if !r.keepToolOrTree(need) {
			return nil, false
		}
	}
	return r.next, true
}

// keepToolOrTree takes a tool or a tree from the old lock, unless a package in it is to be renewed.
func (r *resolver) keepToolOrTree(need recipe.Need) bool {
	if downloads := r.kept.Tools[need.Tool]; downloads != nil && !slices.ContainsFunc(downloads, func(d lock.Download) bool {
		name, _ := lock.CondaName(d.Address)
		return slices.Contains(r.renewed, name)
	}) {
		r.next.Tools[need.Tool] = downloads
		return true
	}
	if tree, found := r.kept.Trees[need.Tree]; found && tree.Manifest == need.Manifest(r.job.DigestOf) && tree.Lockfile() == tree.Lockfile(r.renewed...) {
		r.next.Trees[need.Tree] = tree
		return true
	}
	return false
}

func (r *resolver) resolve(chosen *lock.Platform, ask recipe2llb.Asker) (*lock.Platform, error) {
	r.begin(chosen)
	for _, need := range r.job.Recipe.Needs() {
		var err error
		switch {
		case r.next.Apt[need.Apt] != nil || r.next.Tools[need.Tool] != nil || r.next.Trees[need.Tree].Packages != nil || r.keepToolOrTree(need):
		case need.Apt != "":
			err = r.resolveApt(need, ask)
		default:
			err = r.resolveToolOrTree(need, ask)
		}
		if err != nil {
			return nil, err
		}
	}
	return r.next, nil
}

func (r *resolver) resolveToolOrTree(need recipe.Need, ask recipe2llb.Asker) error {
	question := r.job.Recipe.AskTool(need)
	if need.Tree != "" {
		var lockfile string
		if tree, found := r.kept.Trees[need.Tree]; found {
			lockfile = tree.Lockfile(r.renewed...)
		}
		question = r.job.Recipe.AskTree(need, lockfile)
	}
	answer, err := ask(question)
	switch {
	case err != nil:
		return err
	case need.Tree != "":
		r.next.Trees[need.Tree], err = lock.ParseTree(answer, need.Manifest(r.job.DigestOf))
	case need.Conda:
		r.next.Tools[need.Tool], err = lock.ParseConda(answer)
	default:
		r.next.Tools[need.Tool], err = lock.ParseDownload(need.Tool, answer)
	}
	if err != nil {
		return &recipe2llb.StepError{Label: question.Label, Cause: err}
	}
	return nil
}

// resolveApt lets go of the pins that apt names in a refusal, until apt finds a way or names no pin.
func (r *resolver) resolveApt(need recipe.Need, ask recipe2llb.Asker) error {
	pins, installed := r.pins(need)
	for {
		question := r.job.Recipe.AskApt(need, pins)
		answer, err := ask(question)
		if err != nil {
			return err
		}
		debs, err := lock.ParseApt(string(answer), pins, time.Now())
		if unmet, refused := errors.AsType[lock.Unmet](err); refused && pins.Drop(unmet.Names()...) {
			continue
		} else if refused {
			lines := strings.Split(string(unmet), "\n")
			return &recipe2llb.StepError{Label: question.Label, Cause: errors.New("apt cannot install that"), Output: lines[max(len(lines)-15, 0):]}
		} else if err != nil {
			return &recipe2llb.StepError{Label: question.Label, Cause: err}
		}
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(debs)), func(id string) bool { return slices.Contains(installed, id) })
		r.next.Apt[need.Apt] = append([]string{}, ids...)
		for _, id := range ids {
			// Deb.Seen is hashed, so a deb that has not changed keeps the time at which it was first seen.
			if _, noted := r.next.Debs[id]; !noted && r.old.Debs[id].SHA256 == debs[id].SHA256 && r.old.Debs[id].Path == debs[id].Path {
				r.next.Debs[id] = r.old.Debs[id]
			} else if !noted {
				r.next.Debs[id] = debs[id]
			}
		}
		return nil
	}
}

// pins gives the versions that apt should keep for need, and the debs that earlier runs have installed.
func (r *resolver) pins(need recipe.Need) (pins lock.Pins, installed []string) {
	pins = lock.Pins{}
	pin := func(from *lock.Platform, key string) {
		for _, id := range from.Apt[key] {
			pins.Set(id, from.Debs[id])
		}
	}
	// A source that is new may have been added for a newer version.
	sameSources := func(key string) bool { return slices.Equal(recipe.AptSources(key), recipe.AptSources(need.Apt)) }
	for _, earlier := range need.Earlier {
		pin(r.next, earlier.Apt)
		installed = append(installed, r.next.Apt[earlier.Apt]...)
	}
	if len(need.Earlier) > 0 && !sameSources(need.Earlier[len(need.Earlier)-1].Apt) {
		pins.Drop(need.Wanted...)
	}
	fresh := maps.Clone(pins)
	for _, key := range append(slices.Sorted(maps.Keys(r.kept.Apt)), need.Apt) {
		if sameSources(key) {
			pin(r.kept, key)
		}
	}
	pins.Drop(r.renewed...)
	// An earlier run's version of a package stands, unless the old lock had this run install another version.
	for id, deb := range fresh {
		if !slices.ContainsFunc(r.kept.Apt[need.Apt], func(own string) bool { return lock.DebName(own) == lock.DebName(id) }) || len(recipe.AptSources(need.Apt)) == 0 {
			pins.Set(id, deb)
		}
	}
	return pins, installed
}
