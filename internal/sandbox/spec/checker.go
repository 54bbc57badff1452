package spec

import (
	"path"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Checker gathers the problems of one Config. The checks that need a machine's files go on with it.
type Checker struct {
	strict.Problems
	// Unknown is the Config's.
	Unknown []strict.Path
	// TooLarge means that a list has too many entries, so that nothing else was checked.
	TooLarge bool
}

// Known reports whether the plan has all of these keys of an item. Without them the item cannot be compared with others.
func (k *Checker) Known(item strict.Path, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return slices.ContainsFunc(k.Unknown, item.Key(key).Within) })
}

// PartlyUnknown reports whether only the apply will know the list at path, or one of its entries.
func (k *Checker) PartlyUnknown(at strict.Path) bool {
	return slices.ContainsFunc(k.Unknown, func(unknown strict.Path) bool { return at.Within(unknown) || unknown.Within(at) })
}

// Add records err as a problem, unless it is nil.
func (k *Checker) Add(at strict.Path, err error) {
	if err != nil {
		k.Addf(at, "%v", err)
	}
}

func (k *Checker) choice(at strict.Path, value *string, usual, other string) string {
	chosen := valueOr(value, usual)
	if chosen != usual && chosen != other {
		k.Addf(at, "must be %q or %q, not %q", usual, other, chosen)
	}
	return chosen
}

func (k *Checker) between(at strict.Path, number, most int) int {
	if number < 1 || number > most {
		k.Addf(at, "must be from 1 to %d, not %d", most, number)
	}
	return number
}

// Size reads a size, which must not be below least. It gives fallback for a size that is left out.
func (k *Checker) Size(at strict.Path, text *string, fallback, least microvm.MiB) microvm.MiB {
	if text == nil {
		return fallback
	}
	size, err := microvm.ParseMiB(*text)
	if k.Add(at, err); err == nil && size < least {
		k.Addf(at, "%s is too small: give at least %s", size, least)
	}
	return size
}

func (k *Checker) text(at strict.Path, text string) string {
	if len(text) > maxArgument || strings.ContainsRune(text, 0) {
		k.Addf(at, "holds a NUL character or more than %d bytes, which no process can be given: put it in a mounted file", maxArgument)
	}
	return text
}

func (k *Checker) absolute(at strict.Path, guest string) string {
	if !path.IsAbs(guest) {
		k.Addf(at, "%q is not an absolute path in the guest: start it with /", guest)
	}
	return path.Clean(k.text(at, guest))
}

// Target checks the guest path of a mount, a volume or a clone, and notes in taken that the path is used.
func (k *Checker) Target(at strict.Path, guest string, taken map[string]strict.Path) string {
	field := at.Key("guest")
	guest = k.absolute(field, guest)
	k.Add(field, microvm.CheckMountPath(guest))
	switch {
	case k.Touch(field):
		return guest
	case guest == "/" || slices.ContainsFunc(guestOwnDirs, func(dir string) bool { return lexical.Within(guest, dir) }):
		k.Addf(field, "%s is the guest's own, and nothing can be put there: choose another path", guest)
	case taken[guest] != "":
		k.Addf(field, "%s is also the target of %s: give each its own", guest, taken[guest])
	}
	taken[guest] = at
	return guest
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
