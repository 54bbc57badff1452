package lock

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
)

// Ref is a spec's lock_file. Its errors are strict.Problems at that key, and say what to run.
type Ref struct {
	// Name is the value of lock_file, and Path the file on this host.
	Name, Path string
	// Command writes the lock of a spec file. It is empty for a spec in Terraform.
	Command string
	// At puts a message at the line or attribute of lock_file.
	At func(message string) error
	// Pending is a lock that has been resolved and not yet written. Read prefers it to the file.
	Pending *File
}

// Read gives an empty lock for a missing file, unless the file is required.
func (r *Ref) Read(required bool) (*File, error) {
	if r.Pending != nil {
		return r.Pending, nil
	}
	content, err := hostfile.ReadAtMost(r.Path, MaxFileSize)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && !required:
		return &File{}, nil
	case missing:
		return nil, r.Problem(errors.New("does not exist"))
	case err != nil:
		return nil, r.Problem(fmt.Errorf("cannot be read (%w)", hostfile.WithoutPath(err)))
	}
	file, err := Parse(content)
	if err != nil {
		return nil, r.Problem(err)
	}
	return file, nil
}

// Platforms reads the lock for a plan, and fails if the lock lacks a wanted platform.
func (r *Ref) Platforms(wanted []string) (map[string]*Platform, error) {
	file, err := r.Read(true)
	if err != nil {
		return nil, err
	}
	for _, platform := range wanted {
		if file.Platforms[platform] == nil {
			others := strings.Join(slices.Sorted(maps.Keys(file.Platforms)), " and ")
			return nil, r.Problem(fmt.Errorf("is for %.60q, and this image is for %s", others, platform), "--platform", platform)
		}
	}
	return file.Platforms, nil
}

// Problem adds to cause the command that mends the lock, with flags. cause completes a sentence
// that starts with the file's name.
func (r *Ref) Problem(cause error, flags ...string) error {
	text := fmt.Sprintf("%s %v", r.Name, cause)
	run, arguments := ". Run", strings.Join(append([]string{""}, flags...), " ")
	if errors.Is(cause, errDamaged) {
		run = ". Then run"
	}
	switch {
	case errors.Is(cause, errNewer):
	case r.Command == "":
		text += run + " `msbtf lock" + arguments + "` in the root module's directory"
	default:
		text += run + ": " + r.Command + arguments
	}
	return r.At(text)
}
