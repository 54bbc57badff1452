package recipe2llb

import (
	"errors"
	"fmt"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
)

// LockName is what a lock calls a base. Only one in a registry has a name that is the same on every host.
func LockName(written string) string {
	if base, _ := spec.ParseBase(written); base.Kind == spec.FromRegistry {
		return strings.TrimSuffix(lock.WithoutHost(base.Location)+":"+base.Tag, ":")
	}
	return ""
}

// ErrOtherBase is that of a lock that was written for another base than the spec's.
var ErrOtherBase = errors.New("is behind its spec: it was written for another base")

// DigestOf is that of a selection's files.
func (j *Job) DigestOf(selection *recipe.Selection) string { return j.Trees[selection].Digest }

// Lock makes the job a locked one, before it is hashed. Its error completes a sentence that starts with the file's name.
func (j *Job) Lock(locked *lock.Platform) error {
	if locked.Base.Digest != j.Base.Digest {
		return ErrOtherBase
	}
	if need := j.Recipe.Lock(locked, j.DigestOf); need != nil {
		return fmt.Errorf("is behind its spec: it does not have what is needed to %s", need.Name)
	}
	return nil
}
