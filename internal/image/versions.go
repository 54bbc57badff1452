package image

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain"
)

// Wanted reads the files that name the versions of an opened source, which must have no mistake.
func (s *Source) Wanted() (*toolchain.Wanted, error) {
	wanted, problems := toolchain.Read(s.Image.WithDefaults(), func(from, name string) ([]byte, error) {
		context := s.context
		if from != "" {
			context = s.others[from]
		}
		// The file does not reach the image, so the ignore file has no say.
		data, err := hostfile.ReadBelow(context.Dir(), name, toolchain.MaxFileSize)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("cannot be read (%w)", hostfile.WithoutPath(err))
		}
		return append([]byte{}, data...), nil
	})
	s.add(problems...)
	return wanted, s.Problems().Err()
}

// Exact is the spec with the versions that wanted and the lock give. locked is nil for a spec with no lock_file.
func (s *Source) Exact(wanted *toolchain.Wanted, locked *lock.Platform) (spec.Image, error) {
	image, err := wanted.Exact(locked)
	if behind, ok := errors.AsType[toolchain.Behind](err); ok {
		return image, s.lockRef().Problem(behind)
	}
	if err := s.keepProblems(err); err != nil {
		return image, err
	}
	return image, s.Problems().Err()
}

// exactOrAsWritten leaves a spec with a mistake as it is, so that a plan can go on to find the other mistakes.
func (s *Source) exactOrAsWritten(readWanted func() (*toolchain.Wanted, error), locked *lock.Platform) (spec.Image, error) {
	if len(s.Problems()) > 0 {
		return s.Image.WithDefaults(), nil
	}
	wanted, err := readWanted()
	if err != nil {
		return spec.Image{}, err
	}
	return s.Exact(wanted, locked)
}
