package pipeline

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/msb-terraform/terraform-provider-msb/internal/hostfile"
	"github.com/msb-terraform/terraform-provider-msb/internal/sourcehash"
	"github.com/msb-terraform/terraform-provider-msb/internal/spec"
	"github.com/msb-terraform/terraform-provider-msb/internal/strict"
)

// Source is a spec with the place that it came from, so that a mistake can be put at its line or attribute.
type Source struct {
	Image spec.Image
	// Supplied is build secrets that the caller has itself. SuppliedUnknown says that even their names are not known yet.
	Supplied        map[string]string
	SuppliedUnknown bool

	specFile, contextDir string
	context              *sourcehash.Context
	attributes, file     *strict.Document
	overridden           []string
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
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	fromFile, doc := spec.Parse(name, file)
	s.specFile, s.file = path, doc
	for _, field := range strict.Fields(reflect.TypeFor[spec.Image]()) {
		key, value := field.Tag.Get("yaml"), reflect.ValueOf(&s.Image).Elem().FieldByIndex(field.Index)
		if value.IsZero() && !slices.Contains(s.attributes.Unknown, strict.Path(key)) {
			value.Set(reflect.ValueOf(fromFile).FieldByIndex(field.Index))
		} else {
			s.overridden = append(s.overridden, key)
		}
	}
	return nil
}

// Validate checks the spec's values. It is called once, before Plan or Mistakes.
func (s *Source) Validate() {
	supplied := new(slices.Collect(maps.Keys(s.Supplied)))
	if s.SuppliedUnknown || slices.ContainsFunc(s.attributes.Unknown, func(p strict.Path) bool { return p == "build_secrets" }) {
		supplied = nil
	}
	s.add(s.Image.Validate(supplied)...)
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
		s.documentOf(problem.Path).Add(strict.Problems{problem})
	}
}

// absorb keeps the user's mistakes, and returns any other error.
func (s *Source) absorb(err error) error {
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
	if s.file == nil || path == "context" || slices.Contains(s.overridden, path.Root()) {
		return s.attributes
	}
	return s.file
}

// open finds the context: the one that was given, else the spec file's directory, else the working directory.
func (s *Source) open() {
	dir := s.contextDir
	if dir == "" && s.specFile != "" {
		dir = filepath.Dir(s.specFile)
	}
	dir, err := hostfile.Absolute("", dir)
	if err == nil {
		s.context, err = sourcehash.OpenContext(dir, s.specFile)
	}
	if err != nil {
		s.add(strict.Problem{Path: "context", Message: err.Error()})
		return
	}
	s.context.Hide(slices.Collect(maps.Values(s.secretFiles()))...)
}
