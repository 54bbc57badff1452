package recipe2llb

import (
	"fmt"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
)

// DigestOf is the digest of a selection's files.
func (j *Job) DigestOf(selection *recipe.Selection) string { return j.Trees[selection].Digest }

// Lock gives the job its locked versions, and comes before the hash. Its error completes a sentence that starts with the file's name.
func (j *Job) Lock(locked *lock.Platform) error {
	if locked.Base.Digest != j.Base.Digest {
		return lock.ErrOtherBase
	}
	if need := j.Recipe.Lock(locked, j.DigestOf); need != nil {
		return fmt.Errorf("is behind its spec: it does not have what is needed to %s", need.Name)
	}
	return nil
}
