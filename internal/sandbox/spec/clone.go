package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Clone is a repository of the host's that the guest has a copy of. It names no commit, so a new commit on the host changes nothing.
type Clone struct {
	// Host and Guest are absolute.
	Host  string `json:"host"`
	Guest string `json:"guest"`
	// Ref is empty for the host's current branch.
	Ref         string `json:"ref,omitempty"`
	Uncommitted bool   `json:"uncommitted,omitempty"`
}

// SamePlaces reports whether two clones join the same repository to the same directory in the guest.
func (c Clone) SamePlaces(other Clone) bool { return c.Host == other.Host && c.Guest == other.Guest }

// GuestPaths are the places of clones in the guest.
func GuestPaths(clones []Clone) (paths []string) {
	for _, c := range clones {
		paths = append(paths, c.Guest)
	}
	return paths
}

// Destinations says where the work in the clones that a guest was given must go. If a clone's repository
// is gone from the host, the work goes to the repository that is now wanted at the same guest path.
func Destinations(given, wanted []Clone, isGone func(Clone) bool) (clones []Clone) {
	for _, c := range given {
		at := slices.IndexFunc(wanted, func(w Clone) bool { return w.Guest == c.Guest })
		if at >= 0 && wanted[at].Host != c.Host && isGone(c) {
			c = wanted[at]
		}
		if !slices.ContainsFunc(clones, c.SamePlaces) {
			clones = append(clones, c)
		}
	}
	return clones
}

var refText = lexical.Pattern(`^[^-^:\x00-\x20][^:\x00-\x20]*$`)

// CheckRef refuses what git would take for an option, a range or a search.
func CheckRef(ref string) error {
	if !refText().MatchString(ref) || strings.Contains(ref, "..") {
		return fmt.Errorf("%q cannot name a branch, a tag or a commit: give one such as main, v1.2 or origin/main", ref)
	}
	return nil
}

// clones keeps the order of the clones, because the order names the refs of two clones that share a repository.
// Each Host stays as it is written, because only the caller's machine can make it absolute.
func (k *Checker) clones(configs []CloneConfig) (clones []Clone) {
	taken := map[string]strict.Path{}
	for i, c := range configs {
		at := strict.Path("clones").Index(i)
		switch {
		case c.Host == "":
			k.Addf(at.Key("host"), "is required: give the path of a checkout on the host")
		case strings.Contains(c.Host, "://") || strings.HasPrefix(c.Host, "git@"):
			k.Addf(at.Key("host"), "is a URL: give the path of a checkout on the host, or run git clone in on_start")
		}
		if c.Ref != nil {
			k.Add(at.Key("ref"), CheckRef(*c.Ref))
		}
		clones = append(clones, Clone{Host: c.Host, Guest: k.Target(at, c.Guest, taken), Ref: valueOr(c.Ref, ""), Uncommitted: c.Uncommitted})
	}
	return clones
}
