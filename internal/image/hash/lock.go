package hash

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

const (
	debPrefix  = "deb "
	lockPrefix = "lock "
	// maxListedDebs keeps the state small. A run of apt that would pass the limit gets one fingerprint.
	maxListedDebs = 500
	// allDebs is the piece that changes with any deb, also where its version does not.
	allDebs = "the debs"
)

// SetLock records the pieces of a lock that r uses.
func (in Inputs) SetLock(r *recipe.Recipe, locked *lock.Platform) {
	pieces, room := map[string]string{allDebs: ""}, maxListedDebs
	seen := map[string]bool{}
	for _, need := range r.Needs() {
		switch ids := locked.Apt[need.Apt]; {
		case need.Tool != "":
			pieces[need.Tool] = locked.DownloadList(need.Tool)
		case need.Tree != "":
			pieces["the npm packages in "+need.Tree] = locked.Trees[need.Tree].Lockfile()
		case seen[need.Apt]:
		case need.Unpacked:
			pieces["the debs that only the build uses"] += locked.DebList(need.Apt)
		case len(ids) > room:
			pieces["the debs for "+string(need.Origin)] += locked.DebList(need.Apt)
		default:
			room, pieces[allDebs] = room-len(ids), pieces[allDebs]+locked.DebList(need.Apt)
			for _, id := range ids {
				name, version, _ := strings.Cut(id, "=")
				in[debPrefix+name] = version
			}
		}
		seen[need.Apt] = true
	}
	for piece, text := range pieces {
		in[lockPrefix+lexical.Printable(piece)] = digest.FromString(text).Encoded()[:spec.TagDigits]
	}
}

func (in Inputs) debs() lock.Versions {
	versions := lock.Versions{}
	for name, version := range in.withPrefix(debPrefix) {
		versions.Add(name, version)
	}
	return versions
}

// explainLock names each new version. A piece that comes or goes has its reason in the spec.
func explainLock(before, after Inputs) (reasons []string) {
	was, is := before.withPrefix(lockPrefix), after.withPrefix(lockPrefix)
	if (len(was) == 0) != (len(is) == 0) {
		return []string{"lock_file " + verb(len(was) > 0, len(is) > 0)}
	}
	changes := after.debs().Diff(before.debs())
	for _, change := range changes {
		if change.Was != "" && change.Is != "" {
			reasons = append(reasons, change.String())
		}
	}
	if len(reasons) < len(changes) {
		reasons = append(reasons, fmt.Sprintf("debs added to or removed from the lock: %d", len(changes)-len(reasons)))
	}
	for _, piece := range slices.Sorted(maps.Keys(is)) {
		if was[piece] != "" && was[piece] != is[piece] && (piece != allDebs || changes == nil) {
			reasons = append(reasons, "the lock changed for "+piece)
		}
	}
	return reasons
}
