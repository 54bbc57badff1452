package image

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/hash"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Source is a spec with the place that it came from, so that a mistake can be put at its line or attribute.
type Source struct {
	Image    spec.Image
	Delivery spec.Delivery
	// Supplied is build secrets that the caller has itself. SuppliedUnknown says that even their names are not known yet.
	Supplied        map[string]string
	SuppliedUnknown bool

	// LockCommand writes the spec's lock. It is empty for a spec in Terraform.
	LockCommand string

	specFile, contextDir string
	lock                 *lock.Ref
	context              *hash.Context
	others               map[string]*hash.Context
	attributes, file     *strict.Document
	// fromFile is the keys that the spec file decides.
	fromFile []string
}

// NewSource is a spec given as attributes, which doc describes. contextDir may be empty.
func NewSource(attributes spec.Image, doc *strict.Document, contextDir string) *Source {
	return &Source{Image: attributes, attributes: doc, contextDir: contextDir}
}

// ReadFile takes from a spec file each key that the attributes do not set.
func (s *Source) ReadFile(name string) error {
	path, err := hostfile.Absolute("", name)
	if err != nil {
		return err
	}
	// Parse has a lower limit, and its error gives advice.
	data, err := hostfile.ReadAtMost(path, 16*spec.MaxFileSize)
	if err != nil {
		return err
	}
	fromFile, doc := spec.Parse(name, bytes.NewReader(data))
	s.specFile, s.file = path, doc
	for _, field := range strict.Fields(reflect.TypeFor[spec.Image]()) {
		key, value := field.Tag.Get("yaml"), reflect.ValueOf(&s.Image).Elem().FieldByIndex(field.Index)
		if value.IsZero() && !slices.Contains(s.attributes.Unknown, strict.Path(key)) {
			value.Set(reflect.ValueOf(fromFile).FieldByIndex(field.Index))
			s.fromFile = append(s.fromFile, key)
		}
	}
	return nil
}

// DefaultPlatform is that of the host, if that is another machine and is to run the image. It comes before Validate.
func (m *Manager) DefaultPlatform(ctx context.Context, s *Source) error {
	if !m.host.Far() || s.Image.Platform != "" || !s.Delivery.Registers() {
		return nil
	}
	facts, err := m.host.Describe(ctx)
	if err == nil && facts.Architecture != runtime.GOARCH {
		s.Image.Platform = "linux/" + facts.Architecture
	}
	return err
}

// Validate checks the spec's values. It is called once, before Plan.
func (s *Source) Validate() {
	supplied := new(slices.Collect(maps.Keys(s.Supplied)))
	if s.SuppliedUnknown || slices.ContainsFunc(s.attributes.Unknown, func(p strict.Path) bool { return p == "build_secrets" }) {
		supplied = nil
	}
	s.add(s.Image.Validate(supplied)...)
	s.add(s.Delivery.Validate()...)
	if pushed, own := s.Delivery.Platforms(), s.Image.WithDefaults().Platform; len(pushed) > 0 && !slices.Contains(pushed, own) {
		if s.Delivery.Registers() || s.Image.Platform != "" {
			s.add(strict.Problem{Path: "push.platforms", Message: "lacks " + own + ", the image's own platform: add it, or set platform to one of them"})
		} else {
			s.Image.Platform = pushed[0]
		}
	}
}

// Platforms lists the platforms to build.
func (s *Source) Platforms() []string {
	if pushed := s.Delivery.Platforms(); len(pushed) > 0 {
		return pushed
	}
	return []string{s.Image.WithDefaults().Platform}
}

// Problems is the mistakes found so far.
func (s *Source) Problems() strict.Problems {
	if s.file == nil {
		return s.attributes.Problems
	}
	return slices.Concat(s.attributes.Problems, s.file.Problems)
}

func (s *Source) add(problems ...strict.Problem) {
	for _, problem := range problems {
		// Each platform finds the same mistakes.
		if !slices.ContainsFunc(s.Problems(), func(p strict.Problem) bool { return p.Path == problem.Path && p.Message == problem.Message }) {
			s.documentOf(problem.Path).Add(strict.Problems{problem})
		}
	}
}

// keepProblems records the user's mistakes, and returns any other error.
func (s *Source) keepProblems(err error) error {
	if problems, ok := errors.AsType[strict.Problems](err); ok {
		s.add(problems...)
		return nil
	}
	return err
}

// at is a failure put at the line or attribute of path.
func (s *Source) at(path strict.Path, message string) strict.Problems {
	doc := s.documentOf(path)
	return strict.Problems{{Path: path, Message: message, File: doc.File, Line: doc.Line(path)}}
}

func (s *Source) documentOf(path strict.Path) *strict.Document {
	if slices.Contains(s.fromFile, path.Root()) {
		return s.file
	}
	return s.attributes
}

// contextPath is the context that was given, else the spec file's directory, else the working directory.
func (s *Source) contextPath() (string, error) {
	if s.contextDir == "" && s.specFile != "" {
		return filepath.Dir(s.specFile), nil
	}
	return hostfile.Absolute("", s.contextDir)
}

// open reads the ignore file of each context.
func (s *Source) open() {
	dir, err := s.contextPath()
	if err == nil {
		s.context, err = hash.OpenContext(dir, s.specFile)
	}
	if err != nil {
		s.add(strict.Problem{Path: "context", Message: err.Error()})
		return
	}
	hidden := s.hidden()
	s.context.Hide(hidden...)
	s.others = map[string]*hash.Context{}
	for _, name := range slices.Sorted(maps.Keys(s.Image.Contexts)) {
		other, err := hostfile.Absolute(dir, s.Image.Contexts[name])
		if err == nil {
			s.others[name], err = hash.OpenContext(other, "")
		}
		if err != nil {
			s.add(strict.Problem{Path: strict.Path("contexts").Key(name), Message: err.Error()})
			continue
		}
		s.others[name].Hide(hidden...)
	}
}

// OpenLock opens the source's contexts and gives its lock_file. It fails if the source has a mistake.
func (s *Source) OpenLock() (*lock.Ref, error) {
	if s.open(); len(s.Problems()) > 0 {
		return nil, s.Problems()
	}
	return s.lockRef(), nil
}

// lockRef is made once, so that a pending lock reaches the next plan.
func (s *Source) lockRef() *lock.Ref {
	if s.lock == nil {
		s.lock = &lock.Ref{
			Name: s.Image.LockFile, Path: filepath.Join(s.context.Dir(), s.Image.LockFile), Command: s.LockCommand,
			At: func(message string) error { return s.at("lock_file", message) },
		}
	}
	return s.lock
}

// LockedBase gives the digests of a platform's lock. fits is false if there is no lock for the spec's base.
func (s *Source) LockedBase(locked *lock.Platform) (known ResolvedBase, fits bool) {
	name := s.Image.WithDefaults().Base
	if locked == nil || !locked.Base.IsFor(name) {
		return ResolvedBase{}, false
	}
	return ResolvedBase{Name: name, Digest: locked.Base.Digest, Images: locked.Base.Images}, true
}

// hidden is what no step may copy: the files of build secrets, and the build caches, which each build changes.
func (s *Source) hidden() []string {
	paths := slices.Collect(maps.Values(s.secretFiles()))
	for _, text := range slices.Concat(s.Delivery.CacheFrom, s.Delivery.CacheTo) {
		cache, _ := spec.ParseCache(text) // Validate reports a mistake.
		if dir, err := hostfile.Absolute("", cache.Dir); cache.Dir != "" && err == nil {
			paths = append(paths, dir)
		}
	}
	return paths
}

// contextOf is nil when the context could not be opened, which has been reported.
func (s *Source) contextOf(selection *recipe.Selection) *hash.Context {
	from := s.context
	if selection.From != "" {
		from = s.others[selection.From]
	}
	switch {
	case from == nil:
		return nil
	case selection.Unfiltered():
		return from.Unfiltered()
	}
	dockerfile, _ := hostfile.Absolute(from.Dir(), selection.Path)
	if _, err := os.Stat(dockerfile + ".dockerignore"); selection.InPlace == nil || err != nil {
		return from
	}
	own, err := hash.OpenContext(from.Dir(), dockerfile)
	if err != nil {
		s.add(strict.Problem{Path: "base", Message: err.Error()})
		return nil
	}
	own.Hide(s.hidden()...)
	return own
}
