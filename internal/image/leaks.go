package image

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/msb-terraform/terraform-provider-msb/internal/declared"
	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// A secret's file is refused, and not left out, because the hash must not depend on which secrets
// a host knows of. Terraform plans images and secrets in any order, so each is noted here, and
// whichever comes second finds the leak.
type leaks struct {
	mu sync.Mutex
	// images is each that this process has planned, by its name.
	images map[string]plannedImage
	// secrets is the new secrets and the build secrets that this process has planned, by their files.
	secrets map[string]secretFile
}

// plannedImage has makes set if this run builds or pushes it.
type plannedImage struct {
	files hash.PathSet
	makes bool
}

// secretFile has makes set if this run makes the secret, or the image that declares it.
type secretFile struct {
	// title is as in "build secret npm".
	title string
	makes bool
}

const replaceIt = " Then replace the value, which its guests could read."

// leak is an error if this run makes the image or the secret. Otherwise it is a warning, because
// a destroy must get past the plan.
func leak(name string, image plannedImage, file string, secret secretFile) (warnings []string, err error) {
	copied, found := image.files.Find(file)
	if !found {
		return nil, nil
	}
	text := fmt.Sprintf("the image %q copies %s, which holds the value of the %s. Move that file out of the image's context, or name it in .dockerignore.",
		name, hostfile.Abbreviate(copied), secret.title)
	if image.makes || secret.makes {
		return nil, errors.New(text)
	}
	return []string{"As it was built, " + text + replaceIt}, nil
}

func (l *leaks) lock() (unlock func()) {
	l.mu.Lock()
	if l.images == nil {
		l.images, l.secrets = map[string]plannedImage{}, map[string]secretFile{}
	}
	return l.mu.Unlock
}

// addSecret looks for the file in the images that have been planned.
func (l *leaks) addSecret(file string, secret secretFile) (warnings []string, err error) {
	if !l.secrets[file].makes {
		l.secrets[file] = secret
	}
	for _, name := range slices.Sorted(maps.Keys(l.images)) {
		found, err := leak(name, l.images[name], file, secret)
		if warnings = append(warnings, found...); err != nil {
			return nil, err
		}
	}
	return warnings, nil
}

// KeepOut makes it an error for an image to copy the file of a secret that is not applied yet. It
// fails if one that has been planned does.
func (m *Manager) KeepOut(file, secret string) error {
	defer m.leaks.lock()()
	_, err := m.leaks.addSecret(file, secretFile{"secret " + secret, true})
	return err
}

// checkLeaks fails if an image would be made with a secret's file or with credentials. For one
// that is made already, it only warns.
func (m *Manager) checkLeaks(ctx context.Context, name string, plan *Plan, makes bool) (warnings []string, err error) {
	if warnings, err = m.checkSecretFiles(ctx, name, plan, makes); err != nil {
		return nil, err
	}
	err = plan.CheckCredentials()
	if problems, refused := errors.AsType[strict.Problems](err); refused && !makes {
		return append(warnings, fmt.Sprintf("The image %q was built with credentials, and cannot be built again until that is mended.%s\n%v", name, replaceIt, problems)), nil
	}
	return warnings, err
}

func (m *Manager) checkSecretFiles(ctx context.Context, name string, plan *Plan, makes bool) (warnings []string, err error) {
	image := plannedImage{hash.PathSet{}, makes}
	for _, job := range plan.Jobs {
		image.files.Add(job.Trees)
	}
	secrets := map[string]secretFile{}
	for file, title := range declared.Secrets() {
		secrets[file] = secretFile{title: title}
	}
	if len(image.files) > 0 {
		applied, err := m.host.Secrets.Files(ctx)
		if err != nil && makes {
			return nil, fmt.Errorf("cannot tell which files hold secrets: %w", err)
		}
		for file, secret := range applied {
			secrets[file] = secretFile{title: "secret " + secret}
		}
	}
	defer m.leaks.lock()()
	delete(m.leaks.images, name)
	// Whatever fails, the next image must learn of this one.
	defer func() { m.leaks.images[name] = image }()
	own := plan.source.secretFiles()
	for _, secret := range slices.Sorted(maps.Keys(own)) {
		found, failure := m.leaks.addSecret(own[secret], secretFile{"build secret " + secret, makes})
		warnings, err = append(warnings, found...), errors.Join(err, failure)
	}
	maps.Copy(secrets, m.leaks.secrets)
	for _, file := range slices.Sorted(maps.Keys(secrets)) {
		found, failure := leak(name, image, file, secrets[file])
		warnings, err = append(warnings, found...), errors.Join(err, failure)
	}
	return warnings, err
}

// CheckCredentials refuses the credentials that the image's steps would take unasked, as strict.Problems.
func (p *Plan) CheckCredentials() error {
	var problems strict.Problems
	for _, job := range p.Jobs {
		for _, selection := range job.Recipe.Selections() {
			from := p.source.contextOf(selection)
			if from == nil {
				return p.source.Problems()
			}
			found, err := from.Credentials(selection, job.Trees[selection])
			if err != nil {
				return err
			}
			for _, refusal := range from.Refusals(found) {
				// Several platforms and steps can take one file.
				if !slices.ContainsFunc(problems, func(p strict.Problem) bool { return p.Message == refusal }) {
					problems = append(problems, p.source.at(selection.Origin, refusal)...)
				}
			}
		}
	}
	return problems.Err()
}
