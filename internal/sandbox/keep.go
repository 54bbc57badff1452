package sandbox

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/sandbox/disk"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

const packageDatabase = "/var/lib/dpkg"

func (k *checker) keep(written []string) []string {
	if written == nil {
		return nil
	}
	paths := []string{}
	for i, text := range written {
		at := strict.Path("keep").Index(i)
		below, inHome := strings.CutPrefix(k.text(at, text), disk.Home)
		clean := path.Clean(text)
		switch {
		case inHome && (below == "" || below[0] == '/') && !slices.Contains(strings.Split(below, "/"), ".."):
			clean = strings.TrimSuffix(disk.Home+path.Join("/", below), "/")
		case !path.IsAbs(text):
			k.Addf(at, "%q is not a path in the guest: start it with /, or with ~/ for one inside the home", text)
		case lexical.Within(packageDatabase, clean) || lexical.Within(clean, packageDatabase):
			k.Addf(at, `%s would keep the old package database over the new image's: name the directories that hold the work, or set on_image_change = "keep"`, clean)
		}
		if strings.ContainsAny(text, "*?") {
			k.Addf(at, "%q is a pattern, and keep takes plain paths: name the directory, which keeps all that is in it", text)
		}
		paths = append(paths, clean)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func (m *Manager) disk(id Identity) disk.Store {
	return disk.Store{Msb: m.msb, Sandbox: id.Name, Owner: id.Owner}
}

// diskTarget is what the next VM of s needs of the disk that was seen.
func (s Spec) diskTarget(seen Observation) disk.Target {
	t := disk.Target{Image: s.Image, Digest: seen.Digests[s.Image], Size: s.RootDisk, Keep: s.Keep, Workdirs: s.Keep == nil}
	if s.Keep == nil {
		t.Keep = []string{disk.Home}
	}
	if len(t.Keep) > 0 {
		t.Keep = slices.Concat(t.Keep, sortedSet(slices.Concat(s.ClonePaths(), seen.Clones)))
	}
	if s.KeepImage && seen.Disk.Size > 0 && !seen.Disk.Pruning {
		t.Image, _ = seen.Digests.nameOf(seen.Disk)
		t.Digest = seen.Disk.Digest
	}
	return t
}

// diskOrigin is what vm's disk was written on. known may be nil.
func diskOrigin(known *vmRecord, vm *microvm.Sandbox) disk.Origin {
	origin := disk.Origin{Image: vm.Image, Digest: vm.ImageDigest, Home: "/root", Workdir: vm.Workdir}
	if known != nil {
		if user, _, _ := strings.Cut(known.Defaults.User, ":"); userName.MatchString(user) && user != "root" {
			origin.Home = "/home/" + user
		}
	}
	origin.Home = cmp.Or(vm.Env["HOME"], origin.Home)
	return origin
}
