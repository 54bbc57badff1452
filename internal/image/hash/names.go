package hash

import (
	"fmt"
	"unicode/utf8"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// checkNames refuses a tree that no image can hold.
func (t *Tree) checkNames() error {
	for i := range t.Entries {
		switch entry := &t.Entries[i]; {
		case !utf8.ValidString(entry.Path):
			return fmt.Errorf("the name %q is not UTF-8, which BuildKit needs: rename it, as `convmv -f latin1 -t utf8 --notest` does, or leave it out with a pattern that has ? for that byte", entry.Source)
		case !utf8.ValidString(entry.Link):
			return fmt.Errorf("the link %q leads to %q, which is not UTF-8, as BuildKit needs: make it anew, or name it in .dockerignore", entry.Source, entry.Link)
		case spec.HasWhiteout(entry.Path):
			return fmt.Errorf("%q %s: rename it, or name it in .dockerignore", entry.Source, spec.IsWhiteout)
		}
	}
	return nil
}
