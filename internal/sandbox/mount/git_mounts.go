package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
	"github.com/msb-terraform/terraform-provider-msb/internal/msb/microvm"
)

// table is a sandbox's mounts.
type table []microvm.Mount

// addGitMounts adds what a mounted checkout needs: a worktree's common directory, and the hooks
// as read-only. A guest may have written anything that is read here. So no link is followed, and a
// worktree's .git file is believed only if the repository that it names lists that worktree.
func (t *table) addGitMounts(checkout microvm.Mount, writableHooks bool) (warning string) {
	repository := microvm.Mount{Host: filepath.Join(checkout.Host, ".git"), Guest: path.Join(checkout.Guest, ".git"), ReadOnly: checkout.ReadOnly}
	info, err := os.Lstat(repository.Host)
	if err != nil {
		return ""
	}
	if !info.IsDir() {
		if repository, err = commonDir(checkout); err != nil {
			return fmt.Sprintf("git will not work in %s, because the repository that its .git refers to is not mounted: %v. Add a mount for it if the guest needs it.", checkout.Guest, err)
		}
		if !t.shows(repository) {
			if t.occupies(repository.Guest) {
				return fmt.Sprintf("git will not work in %s, because another mount is at %s, where its repository belongs.", checkout.Guest, repository.Guest)
			}
			*t = append(*t, repository)
		}
	}
	hooks := microvm.Mount{Host: filepath.Join(repository.Host, "hooks"), Guest: path.Join(repository.Guest, "hooks"), ReadOnly: true}
	if checkout.ReadOnly || writableHooks || t.occupies(hooks.Guest) {
		return ""
	}
	if info, err := os.Lstat(hooks.Host); !errors.Is(err, fs.ErrNotExist) && (err != nil || !info.IsDir()) {
		return fmt.Sprintf("%s is not a plain directory, so it cannot be made read-only, and the guest can change which hooks the host's git runs.", hooks.Host)
	}
	*t = append(*t, hooks)
	return ""
}

// MakeHookDirs makes the directories of hooks that are mounted. A repository need not have one, and msb
// mounts only what exists.
func MakeHookDirs(mounts []microvm.Mount) error {
	for _, mount := range mounts {
		if mount.ReadOnly && filepath.Base(mount.Host) == "hooks" && isRepository(filepath.Dir(mount.Host)) {
			if err := os.Mkdir(mount.Host, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return nil
}

func isRepository(dir string) bool {
	return filepath.Base(dir) == ".git" || readPointer(filepath.Join(dir, "HEAD")) != ""
}

func (t *table) occupies(guest string) bool {
	return slices.ContainsFunc(*t, func(m microvm.Mount) bool { return m.Guest == guest })
}

// shows reports whether a mount already puts wanted in its place.
func (t *table) shows(wanted microvm.Mount) bool {
	return slices.ContainsFunc(*t, func(m microvm.Mount) bool {
		return m.Host != "" && lexical.Within(wanted.Host, m.Host) && path.Join(m.Guest, strings.TrimPrefix(wanted.Host, m.Host)) == wanted.Guest
	})
}

// commonDir is the repository of a linked worktree, at the place where the guest's git will look for it.
func commonDir(worktree microvm.Mount) (microvm.Mount, error) {
	dotGit := filepath.Join(worktree.Host, ".git")
	pointer, isPointer := strings.CutPrefix(readPointer(dotGit), "gitdir: ")
	private := hostfile.Canonical(relativeTo(worktree.Host, pointer))
	back := readPointer(filepath.Join(private, "gitdir"))
	if !isPointer || filepath.Base(filepath.Dir(private)) != "worktrees" || back == "" || !pointsBack(relativeTo(private, back), worktree.Host) {
		return microvm.Mount{}, errors.New("it is not a worktree that its repository lists")
	}
	common := microvm.Mount{
		Host:     filepath.Dir(filepath.Dir(private)),
		Guest:    path.Dir(path.Dir(relativeTo(worktree.Guest, pointer))),
		ReadOnly: worktree.ReadOnly,
	}
	if readPointer(filepath.Join(common.Host, "HEAD")) == "" || common.Guest == "/" {
		return microvm.Mount{}, fmt.Errorf("%s is not a repository", common.Host)
	}
	return common, errors.Join(microvm.CheckMountPath(common.Host), microvm.CheckMountPath(common.Guest))
}

// pointsBack compares the directories, because a guest could make its .git a hard link of another worktree's.
func pointsBack(dotGit, worktree string) bool {
	return filepath.Base(dotGit) == ".git" && hostfile.Locate(filepath.Dir(dotGit)).Is(hostfile.Locate(worktree))
}

// readPointer is the line in one of git's small files, or empty when path is no such file.
func readPointer(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	content, _ := os.ReadFile(path)
	return strings.TrimRight(string(content), "\r\n")
}

func relativeTo(dir, target string) string {
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(dir, target)
}
