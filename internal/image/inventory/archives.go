package inventory

import (
	"archive/tar"
	"archive/zip"
	"io"
	"regexp"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/package-url/packageurl-go"
	"golang.org/x/mod/module"

	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// Where the package managers keep what they have downloaded and not unpacked, and the file in each archive that describes it.
var (
	goArchive     = lexical.Pattern(`/cache/download/(.+)/@v/([^/]+)\.zip$`)
	wheelMetadata = lexical.Pattern(`^[^/]+\.dist-info/METADATA$`)
	yarnManifest  = lexical.Pattern(`^node_modules/(@[^/]+/)?[^/]+/package\.json$`)
	npmManifest   = lexical.Pattern(`^(\./)?[^/]+/package\.json$`)
	cargoManifest = lexical.Pattern(`^[^/]+/Cargo\.toml$`)
)

// packagesIn reads as much of a file as it needs, to tell which packages it is or holds. A damaged one holds none.
func (s *spool) packagesIn(name string, content io.Reader, size int64, mayRun bool) ([]Package, error) {
	switch {
	case strings.HasSuffix(name, ".whl"):
		return s.inZip(content, size, wheelMetadata(), readPythonMetadata)
	case strings.HasSuffix(name, ".zip") && goArchive().MatchString(name):
		return goModuleAt(name), nil
	case strings.HasSuffix(name, ".zip") && strings.Contains(name, "yarn/"):
		return s.inZip(content, size, yarnManifest(), readNPMManifest)
	case strings.HasSuffix(name, ".crate"):
		return inTar(content, cargoManifest(), readCargoManifest), nil
	case strings.Contains(name, "/_cacache/content-v2/"):
		return inTar(content, npmManifest(), readNPMManifest), nil
	case mayRun || strings.HasSuffix(name, ".so"):
		return s.inProgram(content)
	}
	return nil, nil
}

// goModuleAt gives no licence, because a module has no metadata that states one.
func goModuleAt(name string) []Package {
	match := goArchive().FindStringSubmatch(name)
	path, _ := module.UnescapePath(match[1])
	version, _ := module.UnescapeVersion(match[2])
	return newPackage(packageurl.TypeGolang, path, version, nil)
}

func inTar(content io.Reader, wanted *regexp.Regexp, read func([]byte) []Package) []Package {
	unpacked, err := gzip.NewReader(content)
	if err != nil {
		return nil
	}
	archive := tar.NewReader(unpacked)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if wanted.MatchString(header.Name) {
			return read(readSome(archive))
		}
	}
	return nil
}

func (s *spool) inZip(content io.Reader, size int64, wanted *regexp.Regexp, read func([]byte) []Package) ([]Package, error) {
	file, err := s.hold(content)
	if err != nil {
		return nil, err
	}
	if archive, err := zip.NewReader(file, size); err == nil {
		for _, entry := range archive.File {
			if !wanted.MatchString(entry.Name) {
				continue
			}
			if document, err := entry.Open(); err == nil {
				return read(readSome(document)), nil
			}
		}
	}
	return nil, nil
}

// readSome gives what can be read of a document in an archive.
func readSome(from io.Reader) []byte {
	document, _ := io.ReadAll(io.LimitReader(from, maxDocument))
	return document
}
