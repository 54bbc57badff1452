package mount

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/spec"
)

// anyRepository is the entry of expose that stands for every repository in a mount.
const anyRepository = ".git"

// Exposure is what one mount opens to the guest, beside the files that it was meant for.
type Exposure struct {
	Host  string
	Risks []string
}

// Exposures describes the mounts that are new since before, or that become writable. Resolve has refused
// each exposure that the user did not ask for.
func (g Guard) Exposures(mounts, before []microvm.Mount) (exposures []Exposure) {
	added := slices.DeleteFunc(slices.Clone(mounts), func(mount microvm.Mount) bool {
		had := func(old microvm.Mount) bool { return old.Host == mount.Host && (mount.ReadOnly || !old.ReadOnly) }
		return mount.Host == "" || slices.ContainsFunc(before, had)
	})
	if len(added) == 0 {
		return nil
	}
	hazards := g.hazards()
	for _, mount := range added {
		var risks []string
		for _, found := range byDanger(slices.Concat(reached(hostfile.Locate(mount.Host), mount.ReadOnly, hazards), repositoriesIn(mount, mostSearched))) {
			risks = append(risks, describeHazards(found))
		}
		if risks != nil {
			exposures = append(exposures, Exposure{Host: hostfile.Abbreviate(mount.Host), Risks: risks})
		}
	}
	return exposures
}

// refuseHazards reports each hazard that a mount reaches and that the user has not named. A mount
// on top of the hazard does not help, because root in the guest can unmount it.
func refuseHazards(k *spec.Checker, mounts []hostMount, configs []spec.MountConfig, hazards []hazard) {
	for _, mount := range mounts {
		config := configs[mount.index]
		if mount.missing || !k.Known(mount.at(), "writable_hooks") || k.PartlyUnknown(mount.at().Key("expose")) {
			continue
		}
		var exposed []*hostfile.Place
		for i, entry := range config.Expose {
			path, err := hostfile.Absolute(mount.Host, entry)
			if k.Add(mount.at().Key("expose").Index(i), err); err == nil && entry != "" {
				exposed = append(exposed, hostfile.Locate(path))
			}
		}
		unasked := slices.DeleteFunc(reached(mount.place, mount.ReadOnly, hazards), func(h hazard) bool {
			return mount.names(h) || slices.ContainsFunc(exposed, hostfile.Locate(h.shown).Is)
		})
		if !config.WritableHooks && !slices.Contains(config.Expose, anyRepository) {
			unasked = append(unasked, slices.DeleteFunc(repositoriesIn(mount.Mount, mostSearched), mount.names)...)
		}
		for _, found := range byDanger(unasked) {
			k.Addf(mount.at().Key("host"), "%s To accept this, add %s to the mount's expose", describeHazards(found), mount.entriesFor(found))
		}
	}
}

// names reports whether the mount's own path asks for the hazard. Only this check goes by the path's text,
// because a link or a bind mount hides from the user what is mounted.
func (h hostMount) names(hazard hazard) bool {
	if hazard.extent == inRepository {
		return hazard.shown == h.Host && (strings.HasSuffix(h.written, ".git") || strings.Contains(h.written, "/.git/"))
	}
	return hazard.extent != allOfIt && (lexical.Within(h.written, hazard.written) || lexical.Within(h.written, hazard.Path))
}

// entriesFor is what expose needs for the hazards.
func (h hostMount) entriesFor(hazards []hazard) string {
	var entries []string
	for _, hazard := range hazards {
		entry := hostfile.Abbreviate(hazard.shown)
		if hazard.extent == inRepository {
			entry = anyRepository
		} else if lexical.Within(hazard.shown, h.Host) {
			entry, _ = filepath.Rel(h.Host, hazard.shown)
		}
		entries = append(entries, strconv.Quote(entry))
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(entries))), ", ")
}

// reached gives the hazards that a mount of dir opens.
func reached(dir *hostfile.Place, readOnly bool, hazards []hazard) (found []hazard) {
	isPublic := filepath.Base(dir.Path) == "known_hosts" || filepath.Ext(dir.Path) == ".pub"
	for _, h := range hazards {
		if harmless := (h.byWriting && readOnly) || (h.danger == readsCredentials && isPublic); !harmless && h.reachedBy(dir) {
			found = append(found, h)
		}
	}
	return found
}

func byDanger(hazards []hazard) (groups [][]hazard) {
	for _, h := range hazards {
		at := slices.IndexFunc(groups, func(group []hazard) bool { return group[0].danger == h.danger })
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], h)
	}
	return groups
}

// describeHazards words hazards that share one danger.
func describeHazards(hazards []hazard) string {
	var paths []string
	for _, h := range hazards {
		paths = append(paths, hostfile.Abbreviate(h.shown))
	}
	return fmt.Sprintf(hazards[0].words, strings.Join(slices.Compact(slices.Sorted(slices.Values(paths))), ", "))
}

// refuseSecrets refuses the ways by which a secret's real value would get into the guest after all.
// No entry of expose allows any of those ways.
func (g Guard) refuseSecrets(k *spec.Checker, s spec.Spec, places map[string]*hostfile.Place) {
	// Each Locate reads the table of mounts, which most sandboxes need not pay for.
	own := sync.OnceValues(func() (records, values *hostfile.Place) {
		return hostfile.Locate(g.Msb.RecordsDir()), hostfile.Locate(g.Secrets.Dir())
	})
	for _, mount := range s.Mounts {
		dir := places[mount.Host]
		if dir == nil {
			continue
		}
		if records, values := own(); dir.Overlaps(records) || values.HardLinksIn(dir) != nil {
			k.Addf("mounts", "%s would show the guest %s, which holds secrets and the sandbox's own records: mount a narrower path, or move msb_home", mount.Host, records.Path)
		}
	}
	for _, binding := range s.Secrets {
		origin := g.Origin(binding)
		if origin.Env != "" && slices.Contains(s.Passthrough, origin.Env) {
			k.Addf("env_passthrough", "%s holds the value of the secret %s, which the guest must not see: remove it", origin.Env, binding.Name)
		}
		if origin.File == "" {
			continue
		}
		file := hostfile.Locate(origin.File)
		for _, mount := range s.Mounts {
			if dir := places[mount.Host]; dir != nil {
				for _, name := range file.NamesIn(dir) {
					k.Addf("mounts", "%s would show the guest %s, the value of the secret %s: move that file out of it", mount.Host, filepath.Join(mount.Host, name), binding.Name)
				}
			}
		}
	}
}
