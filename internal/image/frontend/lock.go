package frontend

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/opencontainers/go-digest"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

func (s *supply) readLock(ctx context.Context, image spec.Image) error {
	if image.LockFile == "" {
		return nil
	}
	content, err := s.readContext(ctx, s.mainContext, path.Clean(image.LockFile))
	if err != nil || content == nil {
		return errors.New("is not in the context, or .dockerignore hides it")
	}
	file, err := lock.Parse(content)
	if err != nil {
		return err
	}
	switch s.locked = file.Platforms[image.Platform]; {
	case s.locked == nil:
		return fmt.Errorf("has nothing for %s", image.Platform)
	case !s.locked.Base.IsFor(image.Base):
		return lock.ErrOtherBase
	}
	return nil
}

func (s *supply) exactVersions(ctx context.Context, image spec.Image) (spec.Image, error) {
	wanted, problems := toolchain.Read(image, func(from, name string) ([]byte, error) {
		data, err := s.readContext(ctx, s.contextNamed(from), path.Clean(name))
		if err != nil {
			return nil, fmt.Errorf("cannot be read (%w)", err)
		}
		return data, nil
	})
	if problems != nil {
		return image, problems
	}
	exact, err := wanted.Exact(s.locked)
	if errors.As(err, new(toolchain.Behind)) {
		err = lockProblem(image, err)
	}
	return exact, err
}

func lockProblem(image spec.Image, cause error) error {
	return strict.Problems{{Path: "lock_file", Message: fmt.Sprintf("%s %v. Run: msbtf lock -f SPEC --platform %s", image.LockFile, cause, image.Platform)}}
}

// resolveLocked is resolveImage for a Dockerfile's image, at the digest that the lock has for its tag.
func (s *supply) resolveLocked(ctx context.Context, reference, platform string) (digest.Digest, []byte, error) {
	if s.locked != nil && s.locked.Base.Images[lock.WithoutHost(reference)] != "" {
		reference += "@" + s.locked.Base.Images[lock.WithoutHost(reference)].String()
	}
	return s.resolveImage(ctx, reference, platform)
}
