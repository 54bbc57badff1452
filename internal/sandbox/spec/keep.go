package spec

import (
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Home stands for the home of the image's user, in a path to keep.
const Home = "~"

const packageDatabase = "/var/lib/dpkg"

func (k *Checker) keep(written []string) []string {
	if written == nil {
		return nil
	}
	paths := []string{}
	for i, text := range written {
		at := strict.Path("keep").Index(i)
		clean, isPath := inGuest(k.text(at, text))
		switch {
		case !isPath:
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
