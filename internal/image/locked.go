package image

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
)

// lockPath needs an open context.
func (s *Source) lockPath() string { return filepath.Join(s.context.Dir(), s.Image.LockFile) }

// readLock's error completes a sentence that starts with the file's name. It may be fs.ErrNotExist.
func (s *Source) readLock() (*lock.File, error) {
	if s.newLock != nil {
		return s.newLock, nil
	}
	content, err := hostfile.ReadAtMost(s.lockPath(), lock.MaxFileSize)
	if err != nil {
		return nil, fmt.Errorf("cannot be read (%w)", hostfile.WithoutPath(err))
	}
	return lock.Parse(content)
}

// lockProblem says what is wrong with the lock, and what to run.
func (s *Source) lockProblem(cause error, flags string) error {
	text := fmt.Sprintf("%s %v", s.Image.LockFile, cause)
	run := ". Run"
	if errors.Is(cause, lock.ErrDamaged) {
		run = ". Then run"
	}
	switch {
	case errors.Is(cause, lock.ErrNewer):
	case s.LockCommand == "":
		text += run + " `msbtf lock" + flags + "` in the root module's directory"
	default:
		text += run + ": " + s.LockCommand + flags
	}
	return s.at("lock_file", text)
}

// locks gives the lock of each platform. It is nil for a spec that has none.
func (s *Source) locks() (map[string]*lock.Platform, error) {
	if s.Image.LockFile == "" || s.Problems().Touch("lock_file") {
		return nil, nil
	}
	file, err := s.readLock()
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("does not exist")
	}
	if err != nil {
		return nil, s.lockProblem(err, "")
	}
	for _, platform := range s.platforms() {
		if file.Platforms[platform] == nil {
			others := strings.Join(slices.Sorted(maps.Keys(file.Platforms)), " and ")
			return nil, s.lockProblem(fmt.Errorf("is for %.60q, and this image is for %s", others, platform), " --platform "+platform)
		}
	}
	return file.Platforms, nil
}

// lockedBase is the base as a lock has it, or unresolved if that is for another.
func lockedBase(name string, locked *lock.Platform) ResolvedBase {
	if locked == nil || locked.Base.Name != recipe2llb.LockName(name) {
		return ResolvedBase{}
	}
	return ResolvedBase{Name: name, Digest: locked.Base.Digest, Images: locked.Base.Images}
}
