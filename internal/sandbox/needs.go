package sandbox

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/journal"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/secret"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/state"
)

// Need is something that only the caller's machine has or can do. Exactly one of the pointers is set, or else Pod.
type Need struct {
	// Secret asks for the value that a source has now.
	Secret *secret.Source
	// Author asks for the caller's name and address in git, in place of those that are empty.
	Author *spec.GitIdentity
	// Find asks whether a clone's repository is still there. If it is not, the Answer has an Error.
	Find *spec.Clone
	// Place asks that the sandbox's running guest be given a clone.
	Place *Place
	// Files asks that the running guest be given these files, and lose the copies of any others.
	Files *Files
	// Fetch asks that the work in some clones be brought into their repositories.
	Fetch *Fetch
	// Pod says that a cluster has started the sandbox's pod, which can now be given its image and the caller's variables.
	Pod bool
	// Cleanup means that the operation has failed, so that the need outlasts a cancel.
	Cleanup bool
}

// Place is a clone for the guest.
type Place struct {
	spec.Clone
	// Git is what the configuration says of the author. The clone's repository may give the rest.
	Git spec.GitIdentity
}

// Files is all that the guest is to have a copy of.
type Files struct{ All []spec.File }

// Fetch is a fetch of some clones.
type Fetch struct {
	// VM runs, and is the sandbox's own or a helper. The refs go below msb/Namespace.
	VM, Namespace string
	Clones        []spec.Clone
	Limit         time.Duration
	// Unlocked means that the operation does not hold the sandbox's lock, so that the VM may be stopped meanwhile.
	Unlocked bool
}

// Answer has the fields that go with its Need.
type Answer struct {
	Error string
	Value string
	// Delivery says how Value was read.
	Delivery secret.Delivery
	Author   spec.GitIdentity
	// Made is false where the guest already had a repository in a clone's place.
	Made     bool
	Warnings []string
	Fetched  []Fetched
}

// Fetched is what a fetch did for one repository: a clone, or a repository inside the clone.
type Fetched struct {
	Clone spec.Clone
	// Saved says where the work now is, and Unsaved what of it is only in the guest.
	Saved, Unsaved []string
}

// Unanswered is the Answer to a need that the caller has refused, or has not lived to answer. It lets no work go.
func (n Need) Unanswered(why string) Answer {
	switch {
	case n.Find != nil:
		return Answer{} // A repository that is taken for gone would lose its place on the record.
	case n.Fetch != nil:
		var answer Answer
		for _, c := range n.Fetch.Clones {
			answer.Fetched = append(answer.Fetched, Fetched{Clone: c, Unsaved: []string{c.Guest + ": " + why}})
		}
		return answer
	}
	return Answer{Error: why}
}

func (a Answer) err() error {
	if a.Error == "" {
		return nil
	}
	return errors.New(a.Error)
}

// destinations are the clones on record, each with the repository that its work must go to.
func (s *Sandbox) destinations(r *state.Record) []spec.Clone {
	return spec.Destinations(r.Clones, r.Spec.Clones, func(c spec.Clone) bool { return s.Ask(Need{Find: &c}).Error != "" })
}

// fetch leaves half of the time to the stop that follows it.
func (s *Sandbox) fetch(ctx context.Context, vm, namespace string, clones []spec.Clone) []Fetched {
	fetched := s.Ask(Need{Fetch: &Fetch{VM: vm, Namespace: namespace, Clones: clones, Limit: halfTheTime(ctx)}}).Fetched
	s.NoteFetch(fetched)
	return fetched
}

// NoteFetch adds a fetch to the log of events.
func (s *Sandbox) NoteFetch(all []Fetched) {
	var saved, unsaved []string
	for _, fetched := range all {
		saved, unsaved = append(saved, fetched.Saved...), append(unsaved, fetched.Unsaved...)
	}
	switch {
	case s.Record == nil:
	case len(unsaved) > 0:
		s.Journal().NoteFailure(journal.Fetch, "%s", strings.Join(unsaved, "; "))
	default:
		s.Journal().Note(journal.Fetch, "%s", cmp.Or(strings.Join(saved, " "), "there is no work to save"))
	}
}

func halfTheTime(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return time.Until(deadline) / 2
	}
	return CleanupTimeout
}
