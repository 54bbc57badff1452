package image

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
)

// A secret's file is refused, and not left out, because the hash must not depend on which secrets
// a host knows of. Terraform plans images and secrets in any order, so each is noted here, and
// whichever comes second finds the leak.
type leaks struct {
	mu sync.Mutex
	// images is the files of each that this process has planned, by its name.
	images map[string]hash.PathSet
	// added is the names of the secrets that this run makes, and build those of build secrets, by their files.
	added, build map[string]string
}

func leak(image, file, secret string) string {
	return fmt.Sprintf("the image %q copies %s, which holds the value of the %s", image, hostfile.Abbreviate(file), secret)
}

const leakFix = "Move that file out of the image's context, or name it in .dockerignore."

func (l *leaks) lock() (unlock func()) {
	l.mu.Lock()
	if l.images == nil {
		l.images, l.added, l.build = map[string]hash.PathSet{}, map[string]string{}, map[string]string{}
	}
	return l.mu.Unlock
}

// KeepOut makes it an error for an image to copy the file of a secret that is not applied yet. It
// fails if one that has been planned does.
func (m *Manager) KeepOut(file, secret string) error {
	defer m.leaks.lock()()
	m.leaks.added[file] = secret
	for _, image := range slices.Sorted(maps.Keys(m.leaks.images)) {
		if m.leaks.images[image].Holds(file) {
			return errors.New(leak(image, file, "secret "+secret) + ". " + leakFix)
		}
	}
	return nil
}

// checkLeaks fails if an image would be made with a secret's file. For one that is made already,
// and for another image's build secret, it only warns.
func (m *Manager) checkLeaks(name string, plan *Plan, makes bool) (warnings []string, err error) {
	files := hash.PathSet{}
	for _, job := range plan.Jobs {
		files.Add(job.Trees)
	}
	var applied map[string]string
	if m.secretFiles != nil && len(files) > 0 {
		if applied, err = m.secretFiles(); err != nil && makes {
			return nil, fmt.Errorf("cannot tell which files hold secrets: %w", err)
		}
	}
	defer m.leaks.lock()()
	m.leaks.images[name] = files
	for file, secret := range heldBy(files, m.leaks.added) {
		return nil, errors.New(leak(name, file, "secret "+secret) + ". " + leakFix)
	}
	for file, secret := range heldBy(files, applied) {
		if makes {
			return nil, errors.New(leak(name, file, "secret "+secret) + ". " + leakFix)
		}
		warnings = append(warnings, "As it was built, "+leak(name, file, "secret "+secret)+". "+leakFix+" Then replace the value, which its guests could read.")
	}
	warn := func(image string, files hash.PathSet, secrets map[string]string) {
		for file, secret := range heldBy(files, secrets) {
			warnings = append(warnings, "Only the image that declares a build secret leaves its file out, and "+leak(image, file, "build secret "+secret)+". "+leakFix)
		}
	}
	own := map[string]string{}
	for secret, file := range plan.source.secretFiles() {
		own[file] = secret
	}
	warn(name, files, m.leaks.build)
	for _, other := range slices.Sorted(maps.Keys(m.leaks.images)) {
		warn(other, m.leaks.images[other], own)
	}
	maps.Copy(m.leaks.build, own)
	return warnings, nil
}

// heldBy yields those of secrets whose file is among files, in order.
func heldBy(files hash.PathSet, secrets map[string]string) iter.Seq2[string, string] {
	return func(yield func(file, secret string) bool) {
		for _, file := range slices.Sorted(maps.Keys(secrets)) {
			if files.Holds(file) && !yield(file, secrets[file]) {
				return
			}
		}
	}
}
