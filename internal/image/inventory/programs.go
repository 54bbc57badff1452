package inventory

import (
	"bufio"
	"compress/zlib"
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/package-url/packageurl-go"
	"golang.org/x/mod/semver"
)

// spool is a file for one program or zip archive at a time, which cannot be read as a stream.
type spool struct{ file *os.File }

func (s *spool) hold(content io.Reader) (io.ReaderAt, error) {
	size, err := io.Copy(io.NewOffsetWriter(s.file, 0), content)
	if err != nil {
		return nil, fmt.Errorf("copying a file to %s: %w", s.file.Name(), err)
	}
	return io.NewSectionReader(s.file, 0, size), nil
}

// inProgram gives what has been compiled into a program, where its compiler has left a list of that.
func (s *spool) inProgram(content io.Reader) ([]Package, error) {
	buffered := bufio.NewReader(content)
	if magic, _ := buffered.Peek(len(elf.ELFMAG)); string(magic) != elf.ELFMAG {
		return nil, nil
	}
	file, err := s.hold(buffered)
	if err != nil {
		return nil, err
	}
	if program, err := elf.NewFile(file); err == nil && program.Section(".dep-v0") != nil {
		return cratesIn(program.Section(".dep-v0").Open()), nil
	} else if err == nil && program.Section(".go.buildinfo") != nil {
		return modulesIn(file), nil
	}
	return nil, nil
}

func modulesIn(program io.ReaderAt) []Package {
	info, err := buildinfo.Read(program)
	if err != nil {
		return nil
	}
	// Go's version may be followed by its experiments.
	version, _, _ := strings.Cut(strings.TrimPrefix(info.GoVersion, "go"), " ")
	found := newPackage(packageurl.TypeGolang, "stdlib", version, nil)
	for _, module := range append(info.Deps, &info.Main) {
		// A module that a directory has replaced has only the version that was asked for.
		if module.Replace != nil && semver.IsValid(module.Replace.Version) {
			module = module.Replace
		}
		if semver.IsValid(module.Version) {
			found = append(found, newPackage(packageurl.TypeGolang, module.Path, module.Version, nil)...)
		}
	}
	return found
}

// cratesIn reads the list that cargo-auditable leaves. It also has the crates that only ran in the build.
func cratesIn(section io.Reader) (found []Package) {
	unpacked, err := zlib.NewReader(section)
	if err != nil {
		return nil
	}
	var list struct {
		Packages []struct{ Name, Version, Kind string }
	}
	_ = json.Unmarshal(readSome(unpacked), &list) // A damaged list names nothing.
	for _, crate := range list.Packages {
		if crate.Kind != "build" {
			found = append(found, newPackage(packageurl.TypeCargo, crate.Name, crate.Version, nil)...)
		}
	}
	return found
}
